"""Reads a labelled folder once, checks all of it, and keeps its slices on disk ready for training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

import cv2
import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.messages import log
from kzoo.core.resizing import resize, zoomed_sides
from kzoo.core.spec import MAX_CHANNELS, ImageSpec, default_channels
from kzoo.data.array_file import ArrayFile, StoredArray
from kzoo.data.grouping import Grouping, group_cases, validation_groups
from kzoo.data.labels import BINARY_VALUES, Classes, Labels, class_numbers, find_classes, shown
from kzoo.data.legend import IGNORED, Legend
from kzoo.data.mask_facts import MOST_GUESSED_CLASSES, MaskFacts, sided_axes
from kzoo.data.object_masks import at_working_size, check_numbered
from kzoo.data.pairing import Pair, fingerprint, read_all
from kzoo.io import Intensity, Scan, Source, read_scan
from kzoo.io.field import Field
from kzoo.io.intensity import model_input
from kzoo.io.masks import labels_in
from kzoo.io.sources import Channels
from kzoo.tasks import task_of


@dataclass
class Sample:
    """One slice, or one part of a large image. Its mask indexes the `values` found in the file."""

    image: StoredArray
    mask: StoredArray
    values: np.ndarray
    numbers: np.ndarray = field(init=False)
    patient: str = ""

    @property
    def has_object(self) -> bool:
        """Whether anything in it is labelled as more than background."""
        return bool(self.numbers.max() > 0)

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The uint8 image and its classes' or objects' numbers."""
        indices = self.mask.get()
        if indices.dtype == self.numbers.dtype == np.uint8:  # several times faster than indexing
            return self.image.get(), cv2.LUT(indices, np.resize(self.numbers, 256))
        return self.image.get(), self.numbers.take(indices)


@dataclass(frozen=True)
class _Case:
    samples: list[Sample]
    mask: MaskFacts
    fingerprint: str
    mask_fingerprint: str
    is_scan: bool


@dataclass(frozen=True)
class LabelledFolder:
    """A folder's samples, split by patient.

    Attributes:
        spec: The spec that they were prepared by, with the classes found.
        held_out: The number of patients or images in `validation`.
        fingerprints: Those of the files in `train`.
        are_scans: Whether these are upright MRI or CT slices rather than photographs.
        sided: Whether the classes keep to their sides: left and right, and up and down.
        digest: Of every image and mask, on both sides of the split.
    """

    train: list[Sample]
    validation: list[Sample]
    spec: ImageSpec
    held_out: int
    fingerprints: list[str]
    are_scans: bool
    sided: tuple[bool, bool]
    digest: str

    @cached_property
    def is_part_labelled(self) -> bool:
        """Whether some pixels are to be ignored."""
        return any(sample.values[0] == IGNORED for sample in (*self.train, *self.validation))


def spec_for(image: Source, channels: Channels | None) -> ImageSpec:
    """The default spec with this file's channels. Grey is taken as RGB, as presets take it."""
    scan, channels = read_scan(image), channels or dict.fromkeys(image.parts, 0)
    count = scan.pixels.shape[-1]
    if count > MAX_CHANNELS and not channels:
        raise InputError(f"{scan.name}: has {count} channels; the limit is {MAX_CHANNELS}")
    names = tuple(channels) if channels else default_channels(3 if count == 1 else count)
    return ImageSpec(channels=names, volumetric=is_medical_volume(scan))


def is_medical_volume(scan: Scan) -> bool:
    """Whether the file itself says that its slices lie one behind another in a patient."""
    return scan.kind != "picture" and scan.is_volume


def load_folder(
    pairs: Sequence[Pair],
    spec: ImageSpec,
    validation_split: float | None = 0.0,
    *,
    group_by: str | None = None,
    labels: Labels | None = None,
    channels: Channels | None = None,
    seed: int = 0,
) -> LabelledFolder:
    """Reads every pair. All unreadable files are listed in one error, before any training."""
    own_split = any(pair.part == "validation" for pair in pairs)
    pairs = [pair for pair in pairs if pair.part == "train" or validation_split != 0]
    grouping = _own_groups(pairs) if own_split else group_cases([pair.image.case for pair in pairs], group_by)
    share = 0 if own_split else validation_split
    validation_groups(grouping, share, seed)  # so that a refusal does not wait for the reading
    cases = read_all(pairs, partial(_read_case, spec=spec, channels=channels, store=ArrayFile()))
    masks, numbered = [case.mask for case in cases], task_of(spec).numbers_objects
    _check_background(cases, pairs[0].legend)
    classes = _classes(pairs, masks, spec, labels)
    present = [set(class_numbers(np.array(mask.values), classes.values()).tolist()) - {0} for mask in masks]
    held_out = validation_groups(grouping, share, seed, present)
    held_out |= {group for pair, group in zip(pairs, grouping.groups, strict=True) if pair.part == "validation"}
    is_plain = len(classes) == 1 and (numbered or labels == "all" or BINARY_VALUES.issuperset(*classes.values()))
    spec = spec.replace(classes=list(classes), labels=None if is_plain else list(classes.values()))
    train, validation, fingerprints = list[Sample](), list[Sample](), []
    for case, group in zip(cases, grouping.groups, strict=True):
        for sample in case.samples:
            sample.patient = group
            if numbered:  # each value but 0 is an object
                sample.numbers = np.cumsum(sample.values > 0, dtype=np.int32) - (sample.values == IGNORED)
            else:
                sample.numbers = class_numbers(sample.values, classes.values())
        (validation if group in held_out else train).extend(case.samples)
        fingerprints += [] if group in held_out else [case.fingerprint]
    if not train:
        raise InputError("The images that are left to train on have no labelled pixel")
    has_masks = any(not pair.annotations[0].drawing for pair in pairs)
    meaning = "; ".join(f"{name} = {shown(values)}" if has_masks else name for name, values in classes.items())
    log.info(
        "Read %d pairs. %s.", len(pairs), "Each value or outline is an object" if numbered else f"Classes: {meaning}"
    )
    if held_out:
        counts = len(held_out), len(set(grouping.groups)), len(validation), len(validation) + len(train)
        log.info("Validation: %d of %d groups (%d of %d samples), grouped %s.", *counts, grouping.how)
    return LabelledFolder(
        train,
        validation,
        spec,
        held_out=len(held_out),
        fingerprints=fingerprints,
        are_scans=spec.volumetric or cases[0].is_scan,
        sided=(False, False) if numbered else sided_axes(masks, grouping.groups, list(classes.values())),
        digest=hashlib.sha256("".join(case.fingerprint + case.mask_fingerprint for case in cases).encode()).hexdigest(),
    )


def _own_groups(pairs: Sequence[Pair]) -> Grouping:
    return Grouping([f"{pair.part} {pair.image.case}" for pair in pairs], "as the folder splits them")


def _check_background(cases: Sequence[_Case], legend: Legend) -> None:
    """Refuses strokes from which a model would learn that everything is the object."""
    values = {value for case in cases for sample in case.samples for value in sample.values.tolist()}
    if legend.sparse and (0 not in values if legend.picked is None else values <= {IGNORED, *legend.picked}):
        raise InputError(
            "With sparse labels some background must be painted too: with 1 in a mask, where classes count from 2, "
            "or as outlines of a class called background."
        )


def _classes(pairs: Sequence[Pair], masks: Sequence[MaskFacts], spec: ImageSpec, labels: Labels | None) -> Classes:
    names = pairs[0].legend.names
    if task_of(spec).numbers_objects:
        check_numbered(pairs, masks, labels)
        return {next(iter(names.values())) if len(names) == 1 else "object": find_classes(masks, "all")["object"]}
    classes = find_classes(masks, labels, names)
    # A model that knows these classes keeps them in its own order.
    return (
        {name: classes[name] for name in spec.classes} if not labels and set(classes) == set(spec.classes) else classes
    )


def _read_case(pair: Pair, spec: ImageSpec, channels: Channels | None, store: ArrayFile) -> _Case:
    scan, labels = pair.read(spec, channels)
    intensity, samples = Intensity.of(scan, spec), []
    view, is_instances = Field.of(scan, intensity, spec), task_of(spec).numbers_objects
    by_part = spec.tiled and spec.zoom == 1 and not is_instances  # so that a large deep image is never converted whole
    for plane, plane_labels in zip(scan.upright(scan.pixels), scan.upright(labels), strict=True):
        if is_instances:
            plane, plane_labels = at_working_size(intensity.apply(plane), plane_labels)
        elif not by_part:
            plane, plane_labels = view.cut(intensity.apply(plane)), view.cut(plane_labels)
            sides = zoomed_sides(plane, spec.zoom) if spec.tiled else (spec.size, spec.size)
            plane, plane_labels = resize(plane, *sides), resize_labels(plane_labels, *sides)
        for window in _windows(plane.shape, spec):
            values = np.array(labels_in(plane_labels[window]))
            if values.max() == IGNORED:  # there is nothing to learn from it
                continue
            indices = np.searchsorted(values, plane_labels[window]).astype(np.uint8 if len(values) <= 256 else np.int32)
            image = model_input(intensity.apply(plane[window]) if by_part else plane[window], spec)
            samples.append(Sample(store.put(image), store.put(indices), values))
    facts = MaskFacts.of(scan.upright(labels))
    return _Case(samples, facts, fingerprint(scan), fingerprint(Scan(labels)), scan.kind != "picture")


def _windows(shape: tuple[int, ...], spec: ImageSpec) -> list[tuple[slice, slice]]:
    """At native resolution, parts of one to two tiles a side, so that a crop never reads a whole slide."""
    if not spec.tiled:
        return [np.s_[:, :]]
    rows, columns = (np.linspace(0, side, -(-side // (2 * spec.size)) + 1).astype(int) for side in shape[:2])
    return [np.s_[a:b, c:d] for a, b in pairwise(rows) for c, d in pairwise(columns)]


def resize_labels(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Gives each new pixel the label that covers most of it, so that outlines stay smooth and in place."""
    if labels.shape == (height, width):
        return labels
    values = np.array(labels_in(labels), labels.dtype)
    if len(values) > MOST_GUESSED_CLASSES:
        indices = np.searchsorted(values, labels).astype(np.int32)
        return values[cv2.resize(indices, (width, height), interpolation=cv2.INTER_NEAREST_EXACT).astype(np.intp)]
    values = values[::-1]  # so that a tie goes to the object
    covers = [resize(255 * (labels == value).view(np.uint8)[..., None], height, width)[..., 0] for value in values]
    return values[np.argmax(covers, 0)]
