"""Which ring lies in which, from the order in which rings cross the rows of pixel centres."""

from typing import NamedTuple

import numpy as np


class Nesting(NamedTuple):
    """For each ring, whether it is a hole, and the ring directly round it or -1."""

    is_hole: np.ndarray
    parents: np.ndarray


def find_nesting(points: np.ndarray, offsets: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> Nesting:
    """The nesting of traced rings, among those with the same label.

    Along a row, crossings enter and leave the object in turn, so a ring whose first crossing leaves it is a
    hole. The ring crossed just before is its parent if it is of the other kind, and otherwise its sibling.
    """
    if len(labels) < 2:
        return Nesting(np.zeros(len(labels), bool), np.full(len(labels), -1))
    # Each point that lies on a row of pixel centres is a crossing.
    on_row = np.flatnonzero(points[:, 1] == np.floor(points[:, 1]))
    ring_starts = on_row.searchsorted(offsets)
    ring_of = np.repeat(np.arange(len(labels)), np.diff(ring_starts))

    # One number for each crossing sorts them by label, then by row, then along the row.
    x, y = points.take(on_row, 0).T
    places = (y * (shape[1] + 1) + np.ceil(x)).astype(np.int64)
    if labels.min() != labels.max():
        places += np.unique(labels, return_inverse=True)[1].take(ring_of) * (shape[0] * (shape[1] + 1))
    order = places.argsort()

    # A row has an even number of crossings, so an odd rank means that the crossing leaves an object.
    first_rank = places.take(order).searchsorted(np.minimum.reduceat(places, ring_starts[:-1]))
    is_hole, crossed_before = first_rank % 2 == 1, ring_of[order[first_rank - 1]]
    itself = np.arange(len(labels))
    crossed_before[first_rank == 0] = itself[first_rank == 0]

    # Siblings share the parent of the first among them. Following each link twice over finds it in few passes.
    first_sibling = np.where(is_hole == is_hole[crossed_before], crossed_before, itself)
    while not np.array_equal(first_sibling, further := first_sibling[first_sibling]):
        first_sibling = further
    return Nesting(is_hole, np.where(first_rank == 0, -1, crossed_before)[first_sibling])
