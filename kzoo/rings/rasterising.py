"""Fills rings back into pixels."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from kzoo.rings.rings import Rings


def pixel_runs(rings: "Rings", by_column: bool = False, numbers: np.ndarray | None = None) -> np.ndarray:
    """Rows of `(object, line, start, stop)`, in that order: the pixels whose centres each object covers.

    Args:
        numbers: The object of each outer ring. By default each is its own, counted from 0.
    """
    here, there = (ends[:, ::-1] if by_column else ends for ends in (rings.points, rings.following()))
    owners = rings.owners if numbers is None else numbers[rings.owners]
    shape = rings.shape[::-1] if by_column else rings.shape
    return runs_within(here, there, np.repeat(owners, np.diff(rings.offsets)), shape)


def runs_within(here: np.ndarray, there: np.ndarray, owners: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The same rows for the edges of closed rings, from `here` to `there`, in an image of this height and width."""
    first = np.ceil(np.minimum(here[:, 1], there[:, 1])).clip(0, shape[0]).astype(np.intp)
    counts = np.ceil(np.maximum(here[:, 1], there[:, 1])).clip(0, shape[0]).astype(np.intp) - first
    edges = np.repeat(np.arange(len(here)), counts)
    lines = np.arange(len(edges)) + (first - np.cumsum(counts) + counts)[edges]
    (x0, y0), (x1, y1) = here[edges].T, there[edges].T
    crossings = np.ceil(x0 + (lines - y0) / (y1 - y0) * (x1 - x0)).clip(0, shape[1]).astype(np.intp)
    objects = owners[edges]
    order = np.lexsort((crossings, lines, objects))
    enters, leaves = order[::2], order[1::2]
    return np.column_stack([objects[enters], lines[enters], crossings[enters], crossings[leaves]])


def to_mask(rings: "Rings") -> np.ndarray:
    """The label of each pixel whose centre is inside an object, in the smallest type that holds it."""
    labels = rings.object_labels
    dtype = np.min_scalar_type(labels.max(initial=0)) if labels.min(initial=0) >= 0 else labels.dtype
    mask, runs = np.zeros(rings.shape, dtype), pixel_runs(rings)
    # Long runs first, so that an object stays visible inside another whose holes were filled.
    runs = runs[np.argsort(runs[:, 2] - runs[:, 3], kind="stable")]
    for label, (row, start, stop) in zip(labels[runs[:, 0]].tolist(), runs[:, 1:].tolist(), strict=True):
        mask[row, start:stop] = label
    return mask
