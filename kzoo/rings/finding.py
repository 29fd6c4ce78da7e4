"""Picks the tracer that suits the input."""

import math
from typing import Any

import numpy as np

from kzoo.core.errors import InputError
from kzoo.rings.rings import Rings
from kzoo.rings.tiles import trace_tiles
from kzoo.rings.tracing import Traced, border_pixels, trace_binary, trace_field

_TILE = 2048
_MOST_PIXELS_AT_ONCE = 2**27
_LARGEST_INDEXED_LABEL = 2**20


def trace_rings(values: Any, level: float | None = None, *, tile: int | None = None) -> Rings:
    """The rings round the objects of a mask, a label image or a map. `kzoo.find_contours` has the details."""
    array = np.asarray(values)
    array = array[..., 0] if array.ndim == 3 and array.shape[-1] == 1 else array
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"`values` must be a 2D array of real numbers. Received: {array.dtype} of shape {array.shape}")
    if level is not None and not math.isfinite(level):
        raise InputError(f"`level` must be finite. Received: level={level}")
    if tile is not None and tile < 2:
        raise InputError(f"`tile` must be at least 2. Received: tile={tile}")

    def trace(part: np.ndarray, left: int = 0, top: int = 0) -> tuple[Traced, np.ndarray]:
        if level is None and part.dtype.kind != "f":
            return _trace_labels(part, left, top)
        part = part.view(np.uint8) if part.dtype == bool else part
        traced = trace_field(part, 0.5 if level is None else float(level), left, top)
        return traced, np.ones(len(traced.offsets) - 1, np.int64)

    if not array.size:
        traced, labels = trace_binary([]), np.empty(0, np.int64)
    elif tile or isinstance(values, np.memmap) or array.size > _MOST_PIXELS_AT_ONCE:
        traced, labels = trace_tiles(array, trace, tile or _TILE)
    else:
        traced, labels = trace(array)
    return Rings(*traced, labels, (array.shape[0], array.shape[1]))


def _trace_labels(image: np.ndarray, left: int, top: int) -> tuple[Traced, np.ndarray]:
    inside = image if image.dtype == bool else image != 0
    (rows,) = np.nonzero(inside.any(1))
    if not len(rows):
        return trace_binary([]), np.empty(0, np.int64)
    band = np.s_[rows[0] : rows[-1] + 1]
    image, inside, top = image[band], inside[band], top + int(rows[0])
    first = image[0, inside[0].argmax()]
    if image.dtype == bool or np.count_nonzero(image == first) == np.count_nonzero(inside):
        borders = border_pixels(inside, left, top)
        return trace_binary(borders), np.full(len(borders), first, np.int64)
    found: list[np.ndarray] = []
    labels: list[int] = []
    for label, (ys, xs) in reversed(_boxes(image)):
        borders = border_pixels(image[ys, xs] == label, left + xs.start, top + ys.start)
        found += borders
        labels += [label] * len(borders)
    return trace_binary(found), np.array(labels[::-1], np.int64)


def _boxes(image: np.ndarray) -> list[tuple[int, tuple[slice, slice]]]:
    """Each label with its bounding box."""
    from scipy.ndimage import find_objects

    if image.min() >= 0 and (largest := int(image.max())) <= _LARGEST_INDEXED_LABEL:
        return [(label, box) for label, box in enumerate(find_objects(image, largest), 1) if box]
    labels, ranks = np.unique(image, return_inverse=True)
    return [(label, box) for label, box in zip(labels.tolist(), find_objects(ranks + 1), strict=True) if label]
