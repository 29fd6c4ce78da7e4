"""Drops points from rings without changing how they lie among each other."""

import numpy as np
import shapely

_LEAST_TOLERANCE = 0.01


def simplify(points: np.ndarray, offsets: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The new points and offsets.

    GEOS takes quadratic time over all rings together, so each is done alone, and again more gently if it clashes.
    """
    rings = shapely.linearrings(points, indices=np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)))
    areas, simpler = shapely.polygons(rings), rings.copy()
    tolerances, pending = np.full(len(rings), float(tolerance)), np.arange(len(rings))
    while len(pending):
        simpler[pending] = shapely.get_exterior_ring(shapely.simplify(areas[pending], tolerances[pending]))
        pending = _clashing(areas, simpler)
        pending = pending[tolerances[pending] > 0]
        tolerances[pending] *= np.where(tolerances[pending] > _LEAST_TOLERANCE, 0.5, 0)
    simpler = np.where(shapely.is_ccw(simpler) == shapely.is_ccw(rings), simpler, shapely.reverse(simpler))
    ends = np.cumsum(shapely.get_num_coordinates(simpler))
    return np.delete(shapely.get_coordinates(simpler), ends - 1, 0), np.append(0, ends) - np.arange(len(offsets))


def _clashing(areas: np.ndarray, simpler: np.ndarray) -> np.ndarray:
    """The rings that now meet another, or have passed over one."""
    near, ranks = shapely.STRtree(simpler).query(simpler), shapely.get_num_coordinates(simpler).argsort().argsort()
    near = near[:, ranks[near[0]] > ranks[near[1]]]  # the longer ring first, since only the first's index is used
    shapely.prepare(simpler)
    meeting = near[:, shapely.intersects(*simpler[near])]
    marks = shapely.STRtree(shapely.get_point(simpler, 0))
    before, after = (
        np.ravel_multi_index(marks.query(polygons, "contains"), (len(areas),) * 2)
        for polygons in (areas, shapely.polygons(simpler))
    )
    return np.union1d(meeting, np.setxor1d(before, after) // len(areas))
