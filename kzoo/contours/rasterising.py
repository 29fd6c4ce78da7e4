"""Fills rings back into pixels."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from kzoo.contours.rings import Contours


def pixel_runs(contours: "Contours", by_column: bool = False) -> np.ndarray:
    """Rows of `(object, line, start, stop)`, in that order: the pixels whose centres each object covers."""
    here, there = (ends[:, ::-1] if by_column else ends for ends in (contours.points, contours.following()))
    first = np.ceil(np.minimum(here[:, 1], there[:, 1])).astype(np.intp)
    counts = np.ceil(np.maximum(here[:, 1], there[:, 1])).astype(np.intp) - first
    edges = np.repeat(np.arange(len(here)), counts)
    lines = np.arange(len(edges)) + (first - np.cumsum(counts) + counts)[edges]
    (x0, y0), (x1, y1) = here[edges].T, there[edges].T
    crossings = np.ceil(x0 + (lines - y0) / (y1 - y0) * (x1 - x0)).astype(np.intp)
    objects = np.repeat(contours.owners, np.diff(contours.offsets))[edges]
    order = np.lexsort((crossings, lines, objects))
    enters, leaves = order[::2], order[1::2]
    return np.column_stack([objects[enters], lines[enters], crossings[enters], crossings[leaves]])


def to_mask(contours: "Contours") -> np.ndarray:
    labels = contours.object_labels
    dtype = np.min_scalar_type(labels.max(initial=0)) if labels.min(initial=0) >= 0 else labels.dtype
    mask, runs = np.zeros(contours.shape, dtype), pixel_runs(contours)
    # Long runs first, so that an object stays visible inside another whose holes were filled.
    runs = runs[np.argsort(runs[:, 2] - runs[:, 3], kind="stable")]
    for label, (row, start, stop) in zip(labels[runs[:, 0]].tolist(), runs[:, 1:].tolist(), strict=True):
        mask[row, start:stop] = label
    return mask
