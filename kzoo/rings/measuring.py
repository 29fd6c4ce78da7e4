"""Measurements of the polygons that rings describe."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kzoo.core.errors import InputError

if TYPE_CHECKING:
    from kzoo.rings.rings import Rings


def areas(rings: "Rings") -> np.ndarray:
    """Each object's area in square pixels."""
    here, there = _edges(rings)
    return _per_object(rings, _cross(here, there)) / 2


def measure(rings: "Rings", spacing: float | Sequence[float]) -> dict[str, np.ndarray]:
    """See `Rings.measure`."""
    scale = np.asarray(spacing, np.float64)
    if scale.shape not in ((), (1,), (2,)) or not ((scale > 0) & np.isfinite(scale)).all():
        raise InputError(f"`spacing` must be one or two positive numbers. Received: spacing={spacing}")
    here, there = (ends * scale for ends in _edges(rings))
    cross, is_outer, starts = _cross(here, there), ~rings.is_hole, rings.offsets[:-1]
    area = _per_object(rings, cross) / 2
    perimeter = _per_object(rings, np.hypot(*(there - here).T))
    moments = np.stack([_per_object(rings, cross * sums) for sums in (here + there).T], -1)
    centroid = moments / (6 * area[:, None]) + _origins(rings) * scale
    low, high = (edge.reduceat(rings.points, starts)[is_outer] * scale for edge in (np.minimum, np.maximum))
    spans = zip(starts[is_outer], rings.offsets[1:][is_outer], strict=True)
    ferets = np.reshape([_feret_diameters(here[start:stop]) for start, stop in spans], (-1, 2))
    return {
        "label": rings.object_labels,
        "area": area,
        "perimeter": perimeter,
        "centroid_x": centroid[:, 0],
        "centroid_y": centroid[:, 1],
        "feret_max": ferets[:, 0],
        "feret_min": ferets[:, 1],
        "circularity": 4 * np.pi * area / perimeter**2,
        "x_min": low[:, 0],
        "y_min": low[:, 1],
        "x_max": high[:, 0],
        "y_max": high[:, 1],
        "holes": np.bincount(rings.owners) - 1,
    }


def _origins(rings: "Rings") -> np.ndarray:
    return rings.points[rings.offsets[:-1][~rings.is_hole]]


def _edges(rings: "Rings") -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each edge, from a point of its own object, so that far-off objects lose no precision."""
    origins = np.repeat(_origins(rings)[rings.owners], np.diff(rings.offsets), 0)
    return rings.points - origins, rings.following() - origins


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


def _per_object(rings: "Rings", per_edge: np.ndarray) -> np.ndarray:
    return np.bincount(rings.owners, np.add.reduceat(per_edge, rings.offsets[:-1]))


def _feret_diameters(ring: np.ndarray) -> tuple[float, float]:
    """The largest and smallest caliper widths, by pairing each hull edge with the vertex opposite it."""
    hull = cv2.convexHull(ring.astype(np.float32)).astype(np.float64).view(np.complex128).ravel()
    edges = np.roll(hull, -1) - hull
    headings = np.angle(edges)
    order = headings.argsort()
    opposite = order.take(headings[order].searchsorted(np.angle(-edges)), mode="wrap")
    # Its neighbours too, since parallel edges tie.
    reaches = hull.take(opposite + np.arange(-1, 2)[:, None], mode="wrap") - hull
    widths = np.abs((reaches / edges).imag).max(0) * np.abs(edges)
    return float(max(np.abs(reaches).max(), np.abs(reaches - edges).max())), float(widths.min())
