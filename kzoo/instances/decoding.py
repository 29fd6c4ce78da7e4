"""Turns the heads into a label image. Each pixel votes for a centre, and joins the cluster that its vote is in."""

import cv2
import numpy as np
from scipy.special import expit
from skimage.measure import label

from kzoo.instances.heads import DOWN, INSIDE, OFFSET_UNIT, RIGHT

# These count pixels of the heads, where a typical object is `WORKING_DIAMETER` wide.
_CELL = 2  # votes are counted in squares of this side
_LEAST_VOTES = 10  # a square with as many is part of a centre
_LEAST_AREA = 30


def decode_instances(
    heads: np.ndarray, shape: tuple[int, int] | None = None, least_score: float = 0.75
) -> tuple[np.ndarray, np.ndarray]:
    """The int32 label image and each object's score, in time and memory that are linear in the pixels.

    Objects are numbered from 1 in the order of their first pixels, and each is one 4-connected piece.

    Args:
        heads: The network's float32 `(height, width, 5)` outputs for a whole image. Blend tiles first.
        shape: The size of the image before it was resized for the network. Outlines are drawn at that size.
        least_score: Objects that score less are left out. A score is the mean probability of being inside.

    Example:
        >>> heads = np.zeros((20, 20, 5), np.float32) - 9
        >>> labels, scores = decode_instances(heads, (40, 40))
        >>> labels.shape, len(scores)
        ((40, 40), 0)
    """
    shape = shape or heads.shape[:2]
    pixels = np.flatnonzero(heads[..., INSIDE] > 0)
    logits, cells = _votes(heads, heads, pixels)
    cells_shape = (heads.shape[0] // _CELL + 1, heads.shape[1] // _CELL + 1)
    is_centre = np.bincount(cells, minlength=cells_shape[0] * cells_shape[1]) >= _LEAST_VOTES
    labels = np.zeros(shape, np.int32)
    if not is_centre.any():
        return labels, np.zeros(0, np.float32)
    # This numbers the clusters of centre squares, and gives every other square the nearest one's number.
    _, clusters = cv2.distanceTransformWithLabels((~is_centre).view(np.uint8).reshape(cells_shape), cv2.DIST_L2, 3)

    if shape != heads.shape[:2]:
        resized = cv2.resize(heads, shape[::-1], interpolation=cv2.INTER_LINEAR)
        pixels = np.flatnonzero(resized[..., INSIDE] > 0)
        logits, cells = _votes(heads, resized, pixels)
    owners = clusters.ravel()[cells]
    labels.ravel()[pixels] = owners

    pieces = label(labels, connectivity=1).ravel()[pixels] - 1
    areas = np.bincount(pieces)
    scores = np.bincount(pieces, expit(logits)) / areas
    least_area = _LEAST_AREA * labels.size / (heads.shape[0] * heads.shape[1])
    is_kept = _is_largest_piece(pieces, owners, areas) & (areas >= least_area) & (scores >= least_score)
    labels.ravel()[pixels] = (np.cumsum(is_kept) * is_kept)[pieces]
    return labels, scores[is_kept].astype(np.float32)


def _votes(heads: np.ndarray, resized: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For some pixels of `resized`, the logit of being inside, and the flat index of the square voted for."""
    height, width, count = heads.shape
    own = resized.reshape(-1, count).take(pixels, 0)
    rows, columns = np.divmod(pixels, resized.shape[1])
    rows = (rows + 0.5) * (height / resized.shape[0]) + OFFSET_UNIT * own[:, DOWN]
    columns = (columns + 0.5) * (width / resized.shape[1]) + OFFSET_UNIT * own[:, RIGHT]
    # A pixel near the centre knows better where it is, so a second step from there tightens the clusters.
    there = heads.reshape(-1, count).take(_within(rows, height) * width + _within(columns, width), 0)
    rows, columns = rows + OFFSET_UNIT * there[:, DOWN], columns + OFFSET_UNIT * there[:, RIGHT]
    cells = _within(rows, height) // _CELL * (width // _CELL + 1) + _within(columns, width) // _CELL
    return own[:, INSIDE], cells


def _within(places: np.ndarray, side: int) -> np.ndarray:
    return places.astype(np.intp).clip(0, side - 1)


def _is_largest_piece(pieces: np.ndarray, owners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """For each piece, whether it is its cluster's largest. The others are stray votes."""
    cluster = np.zeros(len(areas), np.intp)
    cluster[pieces] = owners
    largest = np.zeros(owners.max(initial=0) + 1, areas.dtype)
    np.maximum.at(largest, cluster, areas)
    return areas == largest[cluster]
