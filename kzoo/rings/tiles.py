"""Traces a large image tile by tile, and chains the pieces into the rings of a whole-image trace."""

import mmap
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from kzoo.rings.chaining import chain
from kzoo.rings.tracing import Traced

Tracer = Callable[[np.ndarray, int, int], tuple[Traced, np.ndarray]]


def trace_tiles(image: np.ndarray, trace: Tracer, tile: int) -> tuple[Traced, np.ndarray]:
    """Tiles share a row and a column of pixels, so a ring leaves one and enters the next at the same point."""
    height, width = image.shape
    points, lengths, labels = [], [], []
    pieces: dict[int, list[np.ndarray]] = defaultdict(list)
    for top, left in product(range(0, max(height - 1, 1), tile), range(0, max(width - 1, 1), tile)):
        traced, ring_labels = trace(image[top : top + tile + 1, left : left + tile + 1], left, top)
        _release_pages(image)
        is_real, sizes = (
            within_seams(traced.points, (left, top), (tile, tile), (width, height)),
            np.diff(traced.offsets),
        )
        is_whole = np.logical_and.reduceat(is_real, traced.offsets[:-1])
        points.append(traced.points[np.repeat(is_whole, sizes)])
        lengths.append(sizes[is_whole])
        labels.append(ring_labels[is_whole])
        for ring in np.flatnonzero(~is_whole):
            span = slice(*traced.offsets[ring : ring + 2])
            pieces[ring_labels[ring]] += real_runs(traced.points[span], is_real[span])
    for label, its_pieces in pieces.items():
        rings = [joined.points for joined in chain(its_pieces)]
        points += rings
        lengths.append(np.array([len(ring) for ring in rings], np.intp))
        labels.append(np.full(len(rings), label))
    return Traced(np.concatenate(points), np.cumsum(np.concatenate([[0], *lengths]))), np.concatenate(labels)


def within_seams(points: np.ndarray, corner: Any, steps: Any, sides: Any) -> np.ndarray:
    """Which points are real. Past a seam, the tracer closed the ring where the image goes on. All are `(x, y)`."""
    far = np.add(corner, steps)
    low, high = np.where(corner, corner, -np.inf), np.where(far < np.subtract(sides, 1), far, np.inf)
    return np.logical_and.reduce((points >= low) & (points <= high), 1)


def real_runs(ring: np.ndarray, is_real: np.ndarray) -> list[np.ndarray]:
    """The stretches of a cut ring that are real."""
    turn = -int(is_real.argmin())
    ring, is_real = np.roll(ring, turn, 0), np.roll(is_real, turn)
    edges = np.flatnonzero(np.diff(is_real, append=False)) + 1
    return [ring[start:stop] for start, stop in edges.reshape(-1, 2)]


def _release_pages(image: np.ndarray) -> None:
    """Lets go of what a memory-mapped file has paged in, which would otherwise count as this process's."""
    owner: Any = image
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    # A copy-on-write map holds changes that exist nowhere else.
    if (
        isinstance(owner, np.memmap)
        and owner.mode != "c"
        and isinstance(owner.base, mmap.mmap)
        and hasattr(mmap, "MADV_DONTNEED")
    ):
        owner.base.madvise(mmap.MADV_DONTNEED)
