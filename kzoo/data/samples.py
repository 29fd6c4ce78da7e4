"""Reads a labelled folder once, checks all of it, and keeps its slices on disk ready for training."""

import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from kzoo.cache import cache_folder
from kzoo.data.grouping import group_cases, validation_groups
from kzoo.data.labels import BINARY_VALUES, Labels, class_numbers, find_classes, shown
from kzoo.data.pairing import Pair, find_pairs, fingerprint, read_all
from kzoo.errors import InputError
from kzoo.io import Intensity, Scan
from kzoo.io.atomic import AnyPath
from kzoo.io.intensity import eight_bit_scale, model_input, resize
from kzoo.io.masks import labels_in
from kzoo.io.sources import Channels
from kzoo.messages import log
from kzoo.spec import MAX_CHANNELS, ImageSpec, default_channels


class _Shelf:
    """Arrays in a temporary file. The system's page cache keeps as many in memory as fit."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> "_Shelved":
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(array.tobytes())
        return _Shelved(self, offset, array.shape, array.dtype)

    def fill(self, offset: int, array: np.ndarray) -> np.ndarray:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(array.data)
        return array


@dataclass(frozen=True)
class _Shelved:
    shelf: _Shelf
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def get(self) -> np.ndarray:
        return self.shelf.fill(self.offset, np.empty(self.shape, self.dtype))


@dataclass
class Sample:
    """One slice, or one part of a large image. Its mask indexes the `values` found in the file."""

    image: _Shelved
    mask: _Shelved
    values: np.ndarray
    numbers: np.ndarray = field(init=False)

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The uint8 image and its class numbers."""
        indices = self.mask.get()
        if indices.dtype == np.uint8:  # several times faster than indexing
            return self.image.get(), cv2.LUT(indices, np.resize(self.numbers, 256))
        return self.image.get(), self.numbers.take(indices)


@dataclass(frozen=True)
class _Case:
    samples: list[Sample]
    values: list[int]
    fingerprint: str
    is_scan: bool


@dataclass(frozen=True)
class LabelledFolder:
    """A folder's samples, split by patient.

    Attributes:
        spec: The spec that they were prepared by, with the classes found.
        held_out: The number of patients or images in `validation`.
        fingerprints: Those of the files in `train`.
        are_scans: Whether these are upright MRI or CT slices rather than photographs.
    """

    train: list[Sample]
    validation: list[Sample]
    spec: ImageSpec
    held_out: int
    fingerprints: list[str]
    are_scans: bool


def spec_for(scan: Scan, channels: Channels | None) -> ImageSpec:
    """The default spec with this file's channels. Grey is taken as RGB, as presets take it."""
    count = scan.pixels.shape[-1]
    if count > MAX_CHANNELS and not channels:
        raise InputError(f"{scan.name}: has {count} channels; the limit is {MAX_CHANNELS}")
    return ImageSpec(channels=tuple(channels) if channels else default_channels(3 if count == 1 else count))


def wants_range_scaling(scan: Scan) -> bool:
    """Whether this is a deep picture, whose brightness says nothing without its camera's settings."""
    return scan.kind == "picture" and not eight_bit_scale(scan)


def load_folder(
    pairs: Sequence[Pair],
    spec: ImageSpec,
    validation_split: float = 0.0,
    *,
    group_by: str | None = None,
    labels: Labels | None = None,
    channels: Channels | None = None,
    seed: int = 0,
) -> LabelledFolder:
    """Reads every pair. All unreadable files are listed in one error, before any training."""
    grouping = group_cases([pair.image.case for pair in pairs], group_by)
    held_out = validation_groups(grouping, validation_split, seed)
    cases = read_all(pairs, partial(_read_case, spec=spec, channels=channels, shelf=_Shelf()))
    classes = find_classes([case.values for case in cases], labels)
    is_plain = len(classes) == 1 and (labels == "all" or BINARY_VALUES.issuperset(*classes.values()))
    spec = spec.replace(classes=list(classes), labels=None if is_plain else list(classes.values()))
    train, validation, fingerprints = list[Sample](), list[Sample](), []
    for case, group in zip(cases, grouping.groups, strict=True):
        for sample in case.samples:
            sample.numbers = class_numbers(sample.values, classes.values())
        (validation if group in held_out else train).extend(case.samples)
        fingerprints += [] if group in held_out else [case.fingerprint]
    log.info("Read %d pairs. %s.", len(pairs), "; ".join(f"{name} = {shown(v)}" for name, v in classes.items()))
    if held_out:
        counts = len(held_out), len(set(grouping.groups)), len(validation), len(validation) + len(train)
        log.info("Validation: %d of %d groups (%d of %d samples), grouped %s.", *counts, grouping.how)
    return LabelledFolder(train, validation, spec, len(held_out), fingerprints, bool(spec.stand_in) or cases[0].is_scan)


def training_pairs(folder: AnyPath, channels: Channels | None) -> list[Pair]:
    """The folder's pairs, unless some of them are marked as a test set."""
    pairs = find_pairs(folder, channels)
    if any(
        part.casefold() in ("test", "testing", "imagests") for pair in pairs for part in pair.image.name.parent.parts
    ):
        raise InputError(f"{folder}: holds a test set, which must not be trained on. Name its training folder instead.")
    return pairs


def _read_case(pair: Pair, spec: ImageSpec, channels: Channels | None, shelf: _Shelf) -> _Case:
    scan, labels = pair.read(spec, channels)
    intensity, samples = Intensity.of(scan, spec.scaling), []
    for plane, plane_labels in zip(scan.upright(scan.pixels), scan.upright(labels), strict=True):
        for window in _windows(plane.shape, spec):
            values = np.array(labels_in(plane_labels[window]))
            indices = np.searchsorted(values, plane_labels[window]).astype(np.uint8 if len(values) <= 256 else np.int32)
            image = shelf.put(model_input(plane[window], intensity, spec))
            samples.append(Sample(image, shelf.put(indices if spec.tiled else _resized(indices, spec.size)), values))
    present = sorted({value for sample in samples for value in sample.values.tolist()})
    return _Case(samples, present, fingerprint(scan), scan.kind != "picture")


def _windows(shape: tuple[int, ...], spec: ImageSpec) -> list[tuple[slice, slice]]:
    """At native resolution, parts of one to two tiles a side, so that a crop never reads a whole slide."""
    if not spec.tiled:
        return [np.s_[:, :]]
    rows, columns = (np.linspace(0, side, -(-side // (2 * spec.size)) + 1).astype(int) for side in shape[:2])
    return [np.s_[a:b, c:d] for a, b in pairwise(rows) for c, d in pairwise(columns)]


def _resized(indices: np.ndarray, size: int) -> np.ndarray:
    if indices.max() <= 1:
        return resize(indices[..., None], size, size)[..., 0]
    return cv2.resize(indices, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
