"""Distances between the surfaces of two masks, by nearest neighbours among border pixels alone."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from kzoo.core.errors import InputError
from kzoo.rings.finding import trace_rings

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def surface_distances(
    prediction: np.ndarray, truth: np.ndarray, spacing: float | Sequence[float] = 1.0
) -> dict[str, float]:
    """`hausdorff`, `hausdorff95` and `mean_surface_distance` of two 2D or 3D masks, as MONAI defines them.

    A surface is the pixels that an erosion by a cross removes. The 95th percentile is the larger of the two
    directions', and the mean is over the pixels of both surfaces. If one mask is empty, each is infinite;
    if both are, NaN.

    Args:
        prediction: Pixels that are not 0 are inside.
        truth: Likewise.
        spacing: The distance between pixels: one number, or one for each axis in the arrays' order.

    Example:
        >>> surface_distances(np.uint8([[1, 0, 0]]), np.uint8([[0, 0, 1]]), spacing=0.5)["hausdorff"]
        1.0
    """
    prediction, truth = as_masks(prediction, truth)
    surfaces = [_surface(mask) for mask in (prediction, truth)]
    names = ("hausdorff", "hausdorff95", "mean_surface_distance")
    if not all(map(len, surfaces)):
        return dict.fromkeys(names, np.inf if any(map(len, surfaces)) else np.nan)
    points = [
        np.column_stack(np.unravel_index(surface, truth.shape)) * np.asarray(spacing, float) for surface in surfaces
    ]
    directed = []
    for own, other in ((0, 1), (1, 0)):
        # Shared pixels are at distance 0, and need no search.
        is_apart = surfaces[other].take(surfaces[other].searchsorted(surfaces[own]), mode="clip") != surfaces[own]
        distances = np.zeros(len(is_apart))
        distances[is_apart] = _nearest(points[own][is_apart], points[other])
        directed.append(np.sort(distances))
    both = np.concatenate(directed)
    percentiles = (np.interp(0.95 * (len(d) - 1), np.arange(len(d)), d) for d in directed)
    return dict(zip(names, map(float, (both.max(), max(percentiles), both.mean())), strict=True))


def directed_contour_hausdorff(
    prediction: np.ndarray, truth: np.ndarray, spacing: float | Sequence[float] = 1.0
) -> float:
    """Lv et al.'s eq. 11: the farthest that a point of the predicted contours lies from the true contours'."""
    points = (_contour_points(mask) * np.asarray(spacing, float) for mask in as_masks(prediction, truth))
    return float(_nearest(*points).max())


def as_masks(prediction: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both arrays as booleans, provided that they are 2D or 3D and of one shape."""
    prediction, truth = np.asarray(prediction, bool), np.asarray(truth, bool)
    if prediction.shape != truth.shape or truth.ndim not in (2, 3):
        raise InputError(f"Masks must be 2D or 3D, and of one shape. Received: {prediction.shape} and {truth.shape}")
    return prediction, truth


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    tree = KDTree(others, 32, balanced_tree=False, compact_nodes=False)
    return tree.query(points, workers=-1 if len(points) > 10_000 else 1)[0]


def _surface(mask: np.ndarray) -> np.ndarray:
    """The sorted flat indices of the border pixels."""
    planes = np.ascontiguousarray(mask).view(np.uint8).reshape(-1, *mask.shape[-2:])
    found = [np.empty(0, np.intp)]
    for index, plane in enumerate(planes):
        rows = np.flatnonzero(plane.max(1))
        if not len(rows):
            continue
        band = np.s_[rows[0] : rows[-1] + 1]
        inner: np.ndarray = cv2.erode(plane[band], _CROSS, borderValue=0)
        if mask.ndim == 3:
            inner &= planes[index - 1, band] & planes[index + 1, band] if 0 < index < len(planes) - 1 else 0
        found.append(np.flatnonzero(plane[band] > inner) + (index * len(plane) + rows[0]) * plane.shape[1])
    return np.concatenate(found)


def _contour_points(mask: np.ndarray) -> np.ndarray:
    if mask.ndim == 2:
        return trace_rings(mask).points[:, ::-1]
    return np.concatenate([np.insert(_contour_points(plane), 0, index, 1) for index, plane in enumerate(mask)])
