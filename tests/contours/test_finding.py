import sys

import numpy as np
import pytest
import shapely
from skimage import measure

from kzoo import InputError, find_contours
from tests.contours.support import canonical, nested_mask, random_fields, signed_area
from tests.helpers import run_python


def assert_same_rings(ours, theirs, tolerance=0.0):
    assert len(ours) == len(theirs)
    for one, other in zip(canonical(ours), canonical(theirs), strict=True):
        np.testing.assert_allclose(one, other, atol=tolerance, rtol=0)


def test_equals_marching_squares():
    for field in random_fields(90):
        padded = np.pad(field, 1)
        theirs = measure.find_contours(padded, 0.5, fully_connected="high", positive_orientation="low")
        assert_same_rings(find_contours(padded, 0.5), [ring[:-1, ::-1] for ring in theirs], 1e-6)


def test_filling_gives_back_the_mask_also_with_values_exactly_at_the_level():
    for field in random_fields():
        for values in (field, np.round(field * 2) / 2, field > 0.5):
            contours = find_contours(values, 0.5)
            np.testing.assert_array_equal(contours.to_mask(), values > 0.5)
            shape = shapely.MultiPolygon([(outer, holes) for outer, *holes in contours.objects()])
            assert shape.is_valid
            np.testing.assert_array_equal(shapely.contains_xy(shape, *np.indices(field.shape)[::-1]), values > 0.5)


def test_nesting_agrees_with_containment_and_winding():
    for field in [*random_fields(), nested_mask(), np.sin(np.hypot(*np.indices((41, 41)) - 20.2)) + 0.5]:
        contours = find_contours(field, 0.5)
        polygons = [shapely.Polygon(ring) for ring in contours]
        for index, ring in enumerate(contours):
            around = [i for i, polygon in enumerate(polygons) if polygon.contains_properly(polygons[index])]
            assert contours.parents[index] == min(around, key=lambda i: polygons[i].area, default=-1)
            assert contours.is_hole[index] == (signed_area(ring) < 0) == (len(around) % 2 == 1)


def test_names_outer_rings_holes_and_islands():
    assert sorted(find_contours(nested_mask()[:9, :9]).kinds) == ["hole", "island", "outer"]


def test_a_saddle_joins_the_objects():
    assert len(find_contours(np.float32([[0.6, 0.0], [0.0, 0.6]]))) == 1


def test_empty_full_and_one_pixel_images():
    assert len(find_contours(np.zeros((4, 4)))) == len(find_contours(np.zeros((0, 3), int))) == 0
    (full,) = find_contours(np.ones((4, 5)))
    assert full.min(0).tolist() == [-0.5, -0.5] and full.max(0).tolist() == [4.5, 3.5]
    (dot,) = find_contours([[True]])
    assert sorted(dot.tolist()) == [[-0.5, 0], [0, -0.5], [0, 0.5], [0.5, 0]]


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", "i8", "u8", "f2", "f4", ">f8"])
def test_any_dtype_and_layout(dtype):
    mask = nested_mask().astype(dtype)
    for form in (
        mask,
        np.asfortranarray(mask),
        mask[::-1].copy()[::-1],
        np.repeat(mask, 2, 1)[:, ::2],
        mask[..., None],
    ):
        for level in (None, 0.5):
            assert_same_rings(find_contours(form, level), find_contours(nested_mask()))


def test_a_level_between_float32_values_is_compared_exactly():
    assert len(find_contours(np.float32([[0.3]]), 0.3)) == 1  # float32 0.3 is above 0.3


@pytest.mark.parametrize("values", [[0, 1, 3], [0, 255], [0, -2, 7], [0, 5, 2**40], [1, 2]])
def test_each_label_is_outlined_on_its_own(values, rng):
    labels = rng.choice(values, (13, 11))
    contours = find_contours(labels)
    np.testing.assert_array_equal(contours.to_mask(), labels)
    for value in set(values) - {0}:
        own = [ring for ring, label in zip(contours, contours.labels, strict=True) if label == value]
        assert_same_rings(own, find_contours(labels == value))


def test_infinite_logits_are_traced():
    logits = np.where(nested_mask(), np.inf, -np.inf)
    np.testing.assert_array_equal(find_contours(logits, 0).to_mask(), nested_mask())


@pytest.mark.parametrize(
    ("values", "message"), [(np.float32([[0, 1], [1, np.nan]]), "NaN.*row 1"), (np.zeros((2, 2, 3)), "2D")]
)
def test_bad_input_gets_a_clear_error(values, message):
    with pytest.raises(InputError, match=message):
        find_contours(values)


def test_tiles_give_the_very_same_rings(rng):
    for field in [*random_fields(), rng.integers(3, size=(17, 19)), np.ones((9, 9)), np.zeros((9, 9))]:
        whole = find_contours(field)
        for tile in (2, 5):
            tiled = find_contours(field, tile=tile)
            assert_same_rings(tiled, whole)
            np.testing.assert_array_equal(tiled.to_mask(), whole.to_mask())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_memory_mapped_map_is_never_held_in_memory(tmp_path):
    field = np.lib.format.open_memmap(tmp_path / "map.npy", "w+", "float32", (16_000, 8_000))
    field[100:15_000, 2000:2100] = 1
    field.flush()
    code = """
import sys, re, numpy as np, kzoo
rings = kzoo.find_contours(np.load(sys.argv[1], mmap_mode="r"))
print(len(rings), re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1], "keras" in sys.modules)
"""
    rings, peak_kb, has_keras = run_python(code, tmp_path / "map.npy").split()
    assert (rings, has_keras) == ("1", "False") and int(peak_kb) * 1024 < field.nbytes / 2
