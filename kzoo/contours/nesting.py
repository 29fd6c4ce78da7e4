"""Which ring lies in which, from the order in which rings cross the rows of pixel centres."""

from typing import NamedTuple

import numpy as np


class Nesting(NamedTuple):
    is_hole: np.ndarray
    parents: np.ndarray


def find_nesting(points: np.ndarray, offsets: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> Nesting:
    """The nesting of traced rings, among those with the same label.

    Along a row, crossings enter and leave the object in turn, so a ring whose first crossing leaves it is a
    hole. The ring crossed just before is its parent if it is of the other kind, and otherwise its sibling.
    """
    if len(labels) < 2:
        return Nesting(np.zeros(len(labels), bool), np.full(len(labels), -1))
    on_row = np.flatnonzero(points[:, 1] == np.floor(points[:, 1]))
    starts = on_row.searchsorted(offsets)
    rings = np.repeat(np.arange(len(labels)), np.diff(starts))
    x, y = points.take(on_row, 0).T
    keys = (y * (shape[1] + 1) + np.ceil(x)).astype(np.int64)
    if labels.min() != labels.max():
        keys += np.unique(labels, return_inverse=True)[1].take(rings) * (shape[0] * (shape[1] + 1))
    order = keys.argsort()
    firsts = keys.take(order).searchsorted(np.minimum.reduceat(keys, starts[:-1]))
    is_hole, before = firsts % 2 == 1, rings[order[firsts - 1]]
    own = np.arange(len(labels))
    before[firsts == 0] = own[firsts == 0]
    eldest = np.where(is_hole == is_hole[before], before, own)
    while not np.array_equal(eldest, further := eldest[eldest]):
        eldest = further
    return Nesting(is_hole, np.where(firsts == 0, -1, before)[eldest])
