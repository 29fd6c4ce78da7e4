import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.spatial.distance import pdist

from kzoo import find_contours
from tests.contours.support import nested_mask, random_fields, signed_area


def polygons(contours, scale=1):
    return [shapely.Polygon(outer * scale, [hole * scale for hole in holes]) for outer, *holes in contours.objects()]


def test_measurements_agree_with_shapely():
    for field in [*random_fields(20), nested_mask(), np.ones((5, 9))]:
        contours = find_contours(field)
        table = contours.measure((0.5, 2.0))
        for row, shape in enumerate(polygons(contours, np.array([0.5, 2.0]))):
            hull = np.array(shape.convex_hull.exterior.coords)
            normals = np.diff(hull, axis=0) @ [[0, 1], [-1, 0]]
            widths = np.ptp(hull @ (normals / np.hypot(*normals.T)[:, None]).T, axis=0)
            expected = [1, shape.area, shape.length, *shape.centroid.coords[0], pdist(hull).max(), widths.min()]
            expected += [4 * np.pi * shape.area / shape.length**2, *shape.bounds, len(shape.interiors)]
            np.testing.assert_allclose([column[row] for column in table.values()], expected, rtol=1e-4, atol=1e-5)


def test_a_smooth_disc_measures_as_a_circle():
    table = find_contours(20 - np.hypot(*np.indices((50, 50)) - 24.3), 0).measure()
    measured = [table[name][0] for name in ("area", "circularity", "feret_min", "centroid_x")]
    np.testing.assert_allclose(measured, [np.pi * 400, 1, 40, 24.3], rtol=2e-3)


@pytest.mark.parametrize("tolerance", [0.3, 5])
def test_simplifying_keeps_the_geometry_valid(tolerance):
    for field in [*random_fields(30), nested_mask()]:
        contours = find_contours(np.round(field * 8) / 8)
        simpler = contours.simplify(tolerance)
        assert len(simpler) == len(contours) and len(simpler.points) <= len(contours.points)
        assert shapely.MultiPolygon(polygons(simpler)).is_valid
        assert [signed_area(ring) < 0 for ring in simpler] == contours.is_hole.tolist()
    assert len(find_contours(np.ones((30, 30))).simplify(tolerance).points) <= 8


def test_simplifying_does_not_pass_over_a_small_ring():
    mask = np.pad(np.ones((40, 40), bool), 10)
    mask[10:16, 25:34], mask[13, 29] = False, True  # a dot in a bay
    outer, dot = map(shapely.Polygon, simpler := find_contours(mask).simplify(8))
    assert outer.disjoint(dot) and len(simpler.points) < 20


def test_filters_agree_with_scipy():
    mask = nested_mask()
    contours, (components, _) = find_contours(mask), ndimage.label(mask, np.ones((3, 3)))
    sizes = np.bincount(components.ravel())[components]
    np.testing.assert_array_equal(contours.fill_holes().to_mask(), ndimage.binary_fill_holes(mask))
    np.testing.assert_array_equal(contours.keep_largest().to_mask(), mask & (sizes == 24))
    np.testing.assert_array_equal(contours.drop_small(3).to_mask(), mask & (sizes > 3))


def test_an_island_whose_surroundings_are_dropped_becomes_an_outer_ring():
    mask = np.pad(np.pad(np.ones((9, 9), bool), 1), 1, constant_values=True)
    assert find_contours(mask).keep_largest().kinds == ["outer"]


def test_nothing_survives_every_operation():
    nothing = find_contours(np.zeros((3, 3))).fill_holes().drop_small(1).keep_largest().simplify()
    assert list(nothing) == [] and nothing.measure()["area"].size == 0 and not nothing.to_mask().any()
