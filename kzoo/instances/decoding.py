"""Turns the heads into a label image. Each pixel votes for a centre, and joins the cluster that its vote is in."""

import cv2
import numpy as np
from scipy.special import expit
from skimage.measure import label

from kzoo.core.resizing import zoomed
from kzoo.instances.heads import DOWN, INSIDE, OFFSET_UNIT, RIGHT, SIZE, WORKING_DIAMETER

# These count pixels of the network's input, where a typical object is `WORKING_DIAMETER` wide.
_CELL = 2  # votes are counted in squares of this side
_LEAST_VOTES = 8  # a square with as many is part of a centre
_LEAST_AREA = 30
_LEAST_FILL = 0.55  # of the area that a cluster's own pixels expect. With less, it is an arm of another object
_CUT_ALLOWANCE = 2.5  # an object that the border cuts may be so many times smaller still


def decode_instances(
    heads: np.ndarray,
    shape: tuple[int, int] | None = None,
    least_score: float = 0.75,
    stride: int = 1,
    zoom: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The int32 label image and each object's score, in time and memory that are linear in the pixels.

    Objects are numbered from 1 in the order of their first pixels, and each is one 4-connected piece.

    Args:
        heads: The network's float32 `(height, width, 5)` outputs for a whole image. Blend tiles first.
        shape: The size of the image before it was resized for the network. Outlines are drawn at that size.
        least_score: Objects that score less are left out. A score is the mean probability of being inside.
        stride: How many pixels of the network's input lie between two of `heads`.
        zoom: By how much the image was resized. By default the two sizes tell.

    Example:
        >>> heads = np.zeros((20, 20, 5), np.float32) - 9
        >>> labels, scores = decode_instances(heads, (40, 40))
        >>> labels.shape, len(scores)
        ((40, 40), 0)
    """
    shape = shape or (stride * heads.shape[0], stride * heads.shape[1])
    scale = zoom / stride if zoom else max(heads.shape[:2]) / max(shape)  # of the heads, against the image
    labels = np.zeros(shape, np.int32)
    clusters = _clusters(heads, stride)
    if clusters is None:
        return labels, np.zeros(0, np.float32)

    inside, down, right = (
        zoomed(cv2.extractChannel(heads, head)[..., None], 1 / scale, shape).ravel() for head in (INSIDE, DOWN, RIGHT)
    )
    pixels = np.flatnonzero(inside > 0)
    owners = clusters.take(_votes(heads, stride, shape[1], scale, pixels, down.take(pixels), right.take(pixels)))
    labels.ravel()[pixels] = owners

    pieces = label(labels, connectivity=1).take(pixels) - 1
    areas = np.bincount(pieces)
    scores = np.bincount(pieces, expit(inside.take(pixels))) / areas
    least_area = _LEAST_AREA / (stride * scale) ** 2
    is_kept = _is_largest_piece(pieces, owners, areas) & (areas >= least_area) & (scores >= least_score)
    labels.ravel()[pixels] = (np.cumsum(is_kept) * is_kept).take(pieces)
    return labels, scores[is_kept].astype(np.float32)


def _clusters(heads: np.ndarray, stride: int) -> np.ndarray | None:
    """For each square, the number of the nearest cluster of votes, or None if there is no cluster."""
    height, width, count = heads.shape
    pixels = np.flatnonzero(heads[..., INSIDE] > 0)
    own = heads.reshape(-1, count).take(pixels, 0)
    cells = _votes(heads, stride, width, 1, pixels, own[:, DOWN], own[:, RIGHT])
    sides = stride * height // _CELL + 1, stride * width // _CELL + 1
    is_centre = (np.bincount(cells, minlength=sides[0] * sides[1]) * stride**2 >= _LEAST_VOTES).reshape(sides)
    if not is_centre.any():
        return None

    clusters = _nearest(is_centre)
    owners = clusters.take(cells)
    expected_areas = np.pi / 4 * (WORKING_DIAMETER * np.exp(own[:, SIZE].clip(-3, 3))) ** 2
    fills = np.bincount(owners, stride**2 / expected_areas, minlength=clusters.max() + 1)
    rows, columns = np.divmod(pixels, width)
    fills[owners[(rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)]] *= _CUT_ALLOWANCE
    is_centre &= (fills >= _LEAST_FILL).take(clusters)
    return _nearest(is_centre) if is_centre.any() else None


def _nearest(is_centre: np.ndarray) -> np.ndarray:
    """Numbers the groups of centre squares, and gives every other square the nearest one's number."""
    return cv2.distanceTransformWithLabels((~is_centre).view(np.uint8), cv2.DIST_L2, 3)[1]


def _votes(
    heads: np.ndarray, stride: int, row: int, scale: float, pixels: np.ndarray, down: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """The square that each pixel votes for, from its offsets and its index in rows of `row`."""
    height, width, count = heads.shape
    unit = OFFSET_UNIT / stride
    rows = pixels // row
    columns = (pixels - rows * row).astype(np.float32)
    rows = (rows.astype(np.float32) + 0.5) * scale + unit * down
    columns = (columns + 0.5) * scale + unit * right
    # A pixel near the centre knows better where it is, so a second step from there tightens the clusters.
    rows, columns = _within(rows, height), _within(columns, width)
    there = heads.reshape(-1, count).take(rows * width + columns, 0)
    rows = _within((rows.astype(np.float32) + 0.5) * stride + OFFSET_UNIT * there[:, DOWN], stride * height)
    columns = _within((columns.astype(np.float32) + 0.5) * stride + OFFSET_UNIT * there[:, RIGHT], stride * width)
    return rows // _CELL * (stride * width // _CELL + 1) + columns // _CELL


def _within(places: np.ndarray, side: int) -> np.ndarray:
    return places.astype(np.intp).clip(0, side - 1)


def _is_largest_piece(pieces: np.ndarray, owners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """For each piece, whether it is its cluster's largest. The others are stray votes."""
    cluster = np.zeros(len(areas), np.intp)
    cluster[pieces] = owners
    largest = np.zeros(owners.max(initial=0) + 1, areas.dtype)
    np.maximum.at(largest, cluster, areas)
    return areas == largest[cluster]
