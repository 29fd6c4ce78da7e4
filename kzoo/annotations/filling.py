"""Fills a drawing's shapes into a label image."""

from collections.abc import Hashable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from kzoo.annotations.drawing import Drawing, Patch, Shape
from kzoo.annotations.placing import canvas_of, placed
from kzoo.core.errors import InputError
from kzoo.io.orientation import as_displayed
from kzoo.io.scan import Scan
from kzoo.rings.rasterising import runs_within

_LEAST_VISIBLE = 0.2  # of an object. With less, it was drawn within a later one
_LARGEST_KEPT_NUMBER = 2**24


class Filled(NamedTuple):
    """An int32 `(slices, height, width)` label image, and the first shape of each object by its number."""

    numbers: np.ndarray
    shapes: dict[int, Shape]


def fill(drawing: Drawing, scan: Scan) -> Filled:
    """The pixels whose centres each shape covers. A later shape covers an earlier one, but never hides it."""
    slices, height, width = canvas_of(drawing, scan)
    numbers = np.zeros((slices, height, width), np.int32)
    if not (on_slices := list(placed(drawing, scan))):
        return Filled(np.zeros(scan.grid, np.int32), {})
    indices, shapes = zip(*on_slices, strict=True)
    own, runs = _numbered(shapes), _runs(shapes, height, width)
    if not len(runs):
        raise InputError(f"none of its outlines covers a pixel of {scan.name}")
    owners, rows, starts, stops = runs.T
    firsts, lengths = (np.array(indices)[owners] * height + rows) * width + starts, stops - starts
    flat, of_run = numbers.reshape(-1), own[owners]

    def paint(chosen: np.ndarray) -> None:
        for number, first, length in np.column_stack([of_run, firsts, lengths])[chosen].tolist():
            flat[first : first + length] = number

    paint(np.arange(len(runs)))
    areas = np.bincount(of_run, lengths)
    visible = sum(np.bincount(plane[plane > 0], minlength=len(areas)) for plane in numbers)
    hidden = np.flatnonzero((visible < _LEAST_VISIBLE * areas)[of_run])
    paint(hidden[np.argsort(-areas[of_run[hidden]], kind="stable")])
    numbers = as_displayed(numbers, scan.orientation) if drawing.space == "stored" else numbers
    return Filled(np.ascontiguousarray(numbers), dict(zip(own[::-1].tolist(), shapes[::-1], strict=True)))


def _numbered(shapes: Sequence[Shape]) -> np.ndarray:
    """Each shape's object. One that the file numbers keeps that number, unless another class's has it."""
    keys = [position if shape.group is None else (shape.name, shape.group) for position, shape in enumerate(shapes)]
    holders: dict[int, Hashable] = {}
    for key, shape in zip(keys, shapes, strict=True):
        if isinstance(shape.group, int) and 0 < shape.group < _LARGEST_KEPT_NUMBER:
            holders.setdefault(shape.group, key)
    numbers, fresh = {key: number for number, key in holders.items()}, count(max(holders, default=0) + 1)
    numbers |= {key: next(fresh) for key in dict.fromkeys(keys) if key not in numbers}
    return np.array([numbers[key] for key in keys])


def _runs(shapes: Sequence[Shape], height: int, width: int) -> np.ndarray:
    """Rows of `(shape, row, start, stop)` within the image, in that order."""
    parts, rings, owners = [np.zeros((0, 4), np.intp)], list[np.ndarray](), list[int]()
    for position, shape in enumerate(shapes):
        if isinstance(shape.area, Patch):
            top, left, pixels = shape.area
            rows, edges = np.nonzero(np.diff(pixels, axis=1, prepend=False, append=False))
            starts, stops = edges[::2] + left, edges[1::2] + left
            parts.append(np.column_stack([np.full(len(starts), position), rows[::2] + top, starts, stops]))
        else:
            rings += shape.area
            owners += [position] * len(shape.area)
    if rings:
        following = np.concatenate([part for ring in rings for part in (ring[1:], ring[:1])])
        of_point = np.repeat(np.array(owners), list(map(len, rings)))
        parts.append(runs_within(np.concatenate(rings), following, of_point, (height, width)))
    runs = np.concatenate(parts)
    runs[:, 2:] = runs[:, 2:].clip(0, width)
    runs = runs[(runs[:, 1] >= 0) & (runs[:, 1] < height) & (runs[:, 2] < runs[:, 3])]
    return runs[np.argsort(runs[:, 0], kind="stable")]
