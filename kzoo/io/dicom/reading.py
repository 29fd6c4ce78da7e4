"""Reads DICOM images, volumes and movies."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import uid

from kzoo.core.errors import InputError
from kzoo.io.affines import LPS_TO_RAS, spacing_of
from kzoo.io.dicom.files import open_dicom
from kzoo.io.dicom.frames import SAME_PLACE_MM, Frame, depths_of, frames_of
from kzoo.io.dicom.headers import channel_count, number, thickness, why_not_a_scan
from kzoo.io.dicom.pixels import check_pixels, padding_of, stored_frames, values_of
from kzoo.io.dicom.repeats import grouped
from kzoo.io.scan import Scan, check_size

_GAP_TOLERANCE = 0.1  # of the distance between slices


def read_dicom(paths: Sequence[Path], name: str, frames: Sequence[int] | None = None, as_mask: bool = False) -> Scan:
    """Reads one of the inputs that `find_dicom_sets` found.

    Args:
        frames: Which of the files' frames to take, counted through the files in turn.
        as_mask: Leaves declared padding alone, since a mask's header is often copied from its scan's.
    """
    held = [frame for path in paths for frame in _frames_in(path)]
    slices = held if frames is None else [held[index] for index in frames]
    first = slices[0]
    if not all(frame.lies_like(first) for frame in slices):
        raise InputError(f"{name}: the slices of this series differ in orientation, spacing or size")
    check_size(name, (len(slices), *first.size), channel_count(first.header))
    for file in dict.fromkeys(frame.file for frame in slices):
        check_pixels(file)
    depths = depths_of(slices)
    is_movie = len(slices) > 1 and bool(np.ptp(depths) <= SAME_PLACE_MM)
    if is_movie:
        slices, step = sorted(slices, key=lambda frame: frame.moment), None
        _check_moments(slices, name)
    else:
        slices = [slices[index] for index in np.argsort(depths)]
        step = _even_step(np.sort(depths), name) if len(slices) > 1 else thickness(first.header)
    affine = _affine(slices[:1] if is_movie else slices, name)
    spacing: tuple[float, ...] | None = first.spacing
    if spacing and step:
        spacing = (*spacing, step if affine is None else spacing_of(affine)[2])
    return Scan(
        _pixels(slices, fill_padding=not as_mask),
        name,
        "dicom",
        spacing,
        affine,
        [frame.header for frame in slices],
        lossy=first.file.syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit),
        is_movie=is_movie,
        pages=None if first.tile else _pages(slices, held),
        slice_files=tuple(frame.file.path for frame in slices) if len(paths) > 1 else None,
    )


def _frames_in(path: Path) -> list[Frame]:
    """Refuses a file that is not a scan."""
    file = open_dicom(path)
    if reason := why_not_a_scan(file.header):
        raise InputError(f"{path}: {reason}")
    return frames_of(file)


def _check_moments(frames: Sequence[Frame], name: str) -> None:
    """Refuses files at one position that do not say which came first."""
    if len({frame.moment for frame in frames}) < len(frames):
        raise InputError(f"{name}: {len(frames)} images lie at one position, and nothing states their order in time")


def _even_step(depths: np.ndarray, name: str) -> float:
    """The distance between sorted slices. Refuses gaps and repeats."""
    gaps = np.diff(depths)
    if gaps.min() <= SAME_PLACE_MM or np.ptp(gaps) > _GAP_TOLERANCE * gaps.mean():
        raise InputError(
            f"{name}: slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart, so some are missing or repeated. "
            "If the series was taken that way, convert it to NIfTI, with dcm2niix for example."
        )
    return float(gaps.mean())


def _affine(slices: Sequence[Frame], name: str) -> np.ndarray | None:
    """From `(x, y, slice)` to RAS, if the sorted slices are placed in the patient."""
    first = slices[0]
    if first.position is None or first.directions is None or first.spacing is None:
        return None
    along_row, along_column, normal = first.directions
    step = normal * (thickness(first.header) or 1.0)
    if len(slices) > 1:
        positions = np.array([frame.position for frame in slices])
        step = (positions[-1] - positions[0]) / (len(slices) - 1)
        moves = positions - positions[0]
        sideways = moves - np.outer(moves @ normal / (step @ normal), step)
        if np.linalg.norm(sideways, axis=1).max() > max(first.spacing):
            raise InputError(f"{name}: the slices do not lie in a straight line, so they are not one volume")
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_row * first.spacing[0], along_column * first.spacing[1], step, first.position])
    return LPS_TO_RAS @ affine


def _pixels(slices: Sequence[Frame], fill_padding: bool) -> np.ndarray:
    """The slices' values. Declared padding becomes the darkest real value among all of them."""
    pixels: np.ndarray | None = None
    padding = {}
    for place, stored in _decoded(slices):
        frame = slices[place]
        values = values_of(stored, frame.header)
        if pixels is None:  # only now has the file shown that its frames are as large as it claims
            pixels = np.empty((len(slices), *values.shape), values.dtype)
        if (values.shape, values.dtype) != (pixels.shape[1:], pixels.dtype):
            raise InputError(f"{frame.file.path}: its colours are stored unlike those of the rest of its series")
        pixels[place] = values
        if fill_padding and (padded := padding_of(stored, frame.header)) is not None and padded.any():
            padding[place] = padded
            pixels[place, :, :, 0][padded] = np.inf  # out of the way of the minimum
    assert pixels is not None
    darkest = pixels.min() if padding else 0
    for place, padded in padding.items():
        pixels[place, :, :, 0][padded] = 0 if darkest == np.inf else darkest
    return pixels


def _decoded(slices: Sequence[Frame]) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's place and stored pixels, in the order that reads every file once."""
    for file, places in grouped(range(len(slices)), lambda place: slices[place].file).items():
        by_index = grouped(places, lambda place: slices[place].index)  # a mosaic's slices share one stored frame
        indices = sorted(by_index)
        for index, stored in zip(indices, stored_frames(file, indices), strict=True):
            for place in by_index[index]:
                tile = slices[place].tile
                yield place, tile.cut_from(stored) if tile else stored


def _pages(slices: Sequence[Frame], held: Sequence[Frame]) -> tuple[int, ...]:
    """Each slice's place in ImageJ, which sorts files by name, then by instance number if they all have one."""
    stack = sorted(held, key=lambda frame: _with_padded_numbers(frame.file.path.name))
    instances = {frame: number(frame.header, "InstanceNumber") for frame in stack}
    if None not in instances.values():
        stack.sort(key=lambda frame: instances[frame] or 0)
    places = {frame: place for place, frame in enumerate(stack)}
    return tuple(places[frame] for frame in slices)


def _with_padded_numbers(name: str) -> str:
    """A name that sorts `IM2` before `IM10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(64), name)
