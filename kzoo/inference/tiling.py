"""Runs a network over a large image in overlapping tiles."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import cv2
import numpy as np

_LEAST_UNIT = 8  # with less, the zooms on offer are too few


def snapped(zoom: float, tile: int, overlap: int) -> float:
    """The nearest zoom at which every tile starts on a whole pixel of the image."""
    unit = math.gcd(tile, overlap)
    return unit / max(round(unit / zoom), 1) if unit >= _LEAST_UNIT else zoom


def blend_tiles(
    plane: np.ndarray,
    predict: Callable[[list[np.ndarray]], Sequence[np.ndarray] | np.ndarray],
    tile: int,
    overlap: int,
    batch_size: int,
    stride: int = 1,
) -> np.ndarray:
    """The `(height, width, outputs)` blend of `predict` over square tiles. Only one batch is held at a time.

    With a `stride`, which must divide the plane's and the tile's sides, `predict` and the blend are that much coarser.
    """
    sides, step = [side // stride for side in plane.shape[:2]], tile // stride
    (tops, row_weights), (lefts, column_weights) = (_layout(side, step, overlap // stride) for side in sides)
    places = list(product(zip(tops, row_weights, strict=True), zip(lefts, column_weights, strict=True)))
    blended = None
    for start in range(0, len(places), batch_size):
        batch = places[start : start + batch_size]
        corners = [(top, left) for (top, _), (left, _) in batch]
        windows = [np.s_[top : top + step, left : left + step] for top, left in corners]
        outputs = predict([padded(plane[stride * top :, stride * left :], tile) for top, left in corners])
        if blended is None:
            blended = np.zeros((*sides, outputs[0].shape[-1]), np.float32)
        for window, output, ((_, rows), (_, columns)) in zip(windows, outputs, batch, strict=True):
            # With a row's pixels and channels along one axis, this takes a fraction of the time of broadcasting.
            flat = output[: len(rows), : len(columns)].reshape(len(rows), -1).astype(np.float32, copy=False)
            weights = np.outer(rows, np.repeat(columns, output.shape[-1]))
            cv2.accumulateProduct(flat, weights, blended[window].reshape(len(rows), -1))  # a view
    assert blended is not None
    return blended


def _layout(side: int, tile: int, overlap: int) -> tuple[list[int], list[np.ndarray]]:
    """Along one axis, where the tiles start, and their weights: positive, and summing to one at each pixel."""
    length = min(side, tile)
    # Even steps from the start, so that a window of a slide gets the same tiles as the whole would.
    starts = [*range(0, side - length, tile - overlap), side - length]
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    # A network is least sure at a tile's edge, so the weight leaves zero slowly.
    taper = np.sin(np.pi / 2 * np.minimum(from_edge / max(overlap, 1), 1)) ** 4
    total = np.zeros(side)
    for start in starts:
        total[start : start + length] += taper
    return starts, [(taper / total[start : start + length]).astype(np.float32) for start in starts]


def padded(plane: np.ndarray, tile: int) -> np.ndarray:
    """The tile at a plane's top left corner. A smaller plane's edge is repeated."""
    part = plane[:tile, :tile]
    return np.pad(part, ((0, tile - part.shape[0]), (0, tile - part.shape[1]), (0, 0)), "edge")
