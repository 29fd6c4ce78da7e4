"""Each format is read back by its own library, and filled by pixel centres."""

import csv
import json
from functools import reduce
from xml.etree import ElementTree

import numpy as np
import pytest
import roifile
import shapely
from PIL import Image
from pycocotools.coco import COCO
from shapely.geometry import shape

from kzoo import InputError, find_contours
from tests.contours.support import nested_mask, random_fields

TOUCHING = np.pad(np.repeat([[1, 3]] * 3, 3, 1), 1)
IMAGES = [
    *(nested_mask(), TOUCHING, np.zeros((4, 4), bool), np.ones((4, 4), bool), np.ones((1, 1), bool)),
    *(np.round(field * 4) / 4 for field in random_fields(9)),
    *random_fields(6),
]


def filled(polygon, size, shift=0.5):
    assert polygon.is_valid and len(set(polygon.exterior.coords)) >= 3
    assert shapely.box(shift - 0.5, shift - 0.5, size[1] + shift - 0.5, size[0] + shift - 0.5).covers(polygon)
    return shapely.contains_xy(polygon, *np.indices(size)[::-1] + shift)


def read_geojson(path, size):
    polygons = [shape(feature["geometry"]) for feature in json.loads(path.read_text())["features"]]
    assert all(polygon.exterior.is_ccw for polygon in polygons)
    return [filled(polygon, size) for polygon in polygons]


def read_imagej(path, size):
    objects = (roi.coordinates(multi=True) for roi in roifile.roiread(path))
    return [filled(shapely.Polygon(outer, holes), size) for outer, *holes in objects]


def read_coco(path, size):
    coco = COCO(path)
    masks = [coco.annToMask(annotation) > 0 for annotation in coco.anns.values()]
    for mask, annotation in zip(masks, coco.anns.values(), strict=True):
        low, high = np.argwhere(mask).min(0)[::-1], np.argwhere(mask).max(0)[::-1] + 1
        assert annotation["area"] == mask.sum() and annotation["bbox"] == [*low, *(high - low)]
    return masks


def read_svg(path, size):
    paths = (element.get("d").replace("Z", "").split("M")[1:] for element in ElementTree.parse(path).getroot())
    objects = ([np.array(ring.split(), float).reshape(-1, 2) for ring in rings] for rings in paths)
    return [filled(shapely.Polygon(outer, holes), size) for outer, *holes in objects]


def read_csv(path, size):
    objects = {}
    for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
        objects.setdefault(row["object"], {}).setdefault(row["ring"], []).append((float(row["x"]), float(row["y"])))
    return [filled(shapely.Polygon(outer, holes), size, 0) for outer, *holes in map(dict.values, objects.values())]


def read_mask(path, size):
    pixels = np.asarray(Image.open(path))
    return [pixels == value for value in np.unique(pixels[pixels > 0])]


READERS = {".geojson": read_geojson, ".zip": read_imagej, ".json": read_coco, ".svg": read_svg, ".csv": read_csv}
READERS |= dict.fromkeys((".png", ".TIF", ".bmp"), read_mask)


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("suffix", READERS)
def test_reads_back_as_the_same_pixels(suffix, tmp_path):
    for image in IMAGES:
        find_contours(image).save(path := tmp_path / f"é图{suffix}")
        objects = READERS[suffix](path, image.shape)
        np.testing.assert_array_equal(reduce(np.add, objects, np.zeros(image.shape, int)), image > 0.5)
        assert image is not TOUCHING or [mask.sum() for mask in objects] == [9, 9]


def test_simplified_and_rounded_polygons_stay_valid(tmp_path):
    for image in IMAGES:
        find_contours(image).simplify(1).save(tmp_path / "a.geojson")
        assert all(shape(f["geometry"]).is_valid for f in json.loads((tmp_path / "a.geojson").read_text())["features"])


def test_geojson_carries_qupaths_classes(tmp_path):
    find_contours(TOUCHING).save(tmp_path / "a.geojson", {1: "Tumor", 3: "Stroma"})
    properties = [feature["properties"] for feature in json.loads((tmp_path / "a.geojson").read_text())["features"]]
    assert [p["classification"]["name"] for p in properties] == ["Tumor", "Stroma"]
    assert {p["objectType"] for p in properties} == {"annotation"}


def test_class_names_stay_text(tmp_path):
    contours, name = find_contours(nested_mask()), '=1+1</title><script>"'
    contours.save(tmp_path / "a.svg", {1: name})
    contours.save(tmp_path / "a.csv", {1: name})
    assert ElementTree.parse(tmp_path / "a.svg").getroot()[0][0].text == name
    assert next(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))["class"] == f"'{name}"


@pytest.mark.parametrize("name", ["a.jpg", "a.txt"])
def test_lossy_and_unknown_formats_are_refused(name, tmp_path):
    with pytest.raises(InputError, match=r"\.geojson"):
        find_contours(nested_mask()).save(tmp_path / name)
    assert not list(tmp_path.iterdir())
