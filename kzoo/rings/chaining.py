"""The chainer of Lv et al. (2023): union-find over segment ends, reversing the shorter chain."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from kzoo.core.errors import InputError


class Chain(NamedTuple):
    """Joined pieces. A closed chain does not repeat its first point."""

    points: np.ndarray
    closed: bool


def chain(pieces: Iterable[Any]) -> list[Chain]:
    """Joins segments or polylines, in any order and direction, wherever their ends are exactly equal.

    Pieces that already run head to tail keep their direction. Where more than two ends meet, they are
    joined in pairs as they come. For n pieces it takes O(n log n) time at worst.

    Example:
        >>> chain([[(0, 0), (1, 0)], [(0, 1), (1, 0)], [(0, 1), (0, 0)]])[0].closed
        True
    """
    lines = [np.asarray(piece, np.float64) for piece in pieces]
    if any(line.ndim != 2 or len(line) < 2 or line.shape[1] != 2 for line in lines):
        raise InputError("Each piece must be two or more (x, y) points")
    ends = np.array([(line[0], line[-1]) for line in lines]).reshape(-1, 2)
    if not np.isfinite(ends).all():
        raise InputError("The ends of the pieces must be finite")
    # Piece i has ends 2i and 2i + 1. A chain lists its pieces by the end that each is entered at.
    chains = {index: deque([2 * index]) for index in range(len(lines))}
    parents, closed = list(range(len(lines))), set()
    waiting: dict[complex, int] = {}
    for end, place in enumerate(ends.view(np.complex128).ravel().tolist()):
        other = waiting.pop(place, None)
        if other is None:
            waiting[place] = end
            continue
        sides = ((_root(parents, at // 2), at) for at in (end, other))
        (short, short_end), (long, long_end) = sorted(sides, key=lambda side: len(chains[side[0]]))
        if short == long:
            closed.add(long)
        else:
            _attach(chains[long], long_end, chains.pop(short), short_end)
            parents[short] = long
    return [_assemble(lines, entries, root in closed) for root, entries in chains.items()]


def _root(parents: list[int], piece: int) -> int:
    while parents[piece] != piece:
        parents[piece] = parents[parents[piece]]
        piece = parents[piece]
    return piece


def _attach(long: deque[int], long_end: int, short: deque[int], short_end: int) -> None:
    outwards = short if short[0] == short_end else [entry ^ 1 for entry in reversed(short)]
    if long[0] == long_end:
        long.extendleft(entry ^ 1 for entry in outwards)
    else:
        long.extend(outwards)


def _assemble(lines: list[np.ndarray], entries: deque[int], closed: bool) -> Chain:
    directed = [lines[entry // 2][::-1] if entry % 2 else lines[entry // 2] for entry in entries]
    parts = [line[:-1] for line in directed]
    return Chain(np.concatenate(parts if closed else [*parts, directed[-1][-1:]]), closed)
