"""Each format is read back by its own library, and filled by pixel centres."""

import csv
import json
import zipfile
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import roifile
import shapely
import tifffile
from PIL import Image
from pycocotools.coco import COCO
from shapely.geometry import shape

from kzoo import InputError, find_contours
from kzoo.io import Scan, read_scan
from kzoo.objects import Objects
from kzoo.writing import save_objects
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


@pytest.mark.parametrize("classes", [None, {1: "nucleus"}])
def test_numbered_objects_are_one_category_and_keep_their_numbers(classes, tmp_path):
    for suffix in (".json", ".png"):
        find_contours(TOUCHING).save(tmp_path / f"a{suffix}", classes)
    coco = COCO(tmp_path / "a.json")
    assert [(found["category_id"], found["object"]) for found in coco.anns.values()] == [(1, 1), (1, 3)]
    assert list(coco.cats) == [1] and np.array_equal(Image.open(tmp_path / "a.png"), TOUCHING)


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


def saved_stack(path, scan=None, **about):
    """Saves the same square on each of three slices."""
    scan = scan or Scan(np.zeros((3, 5, 5, 1), np.uint8), "a.tif", **about)
    save_objects(path, Objects.from_mask(np.uint8([np.pad(np.ones((3, 3)), 1)] * 3), ["cell"]), scan)
    return roifile.roiread(path) if path.suffix == ".zip" else json.loads(path.read_text())


@pytest.mark.parametrize(("is_movie", "axis", "other"), [(False, "z", "t"), (True, "t", "z")])
def test_geojson_tells_time_from_depth(is_movie, axis, other, tmp_path):
    features = saved_stack(tmp_path / "a.geojson", is_movie=is_movie)["features"]
    assert [f["geometry"]["plane"] for f in features] == [{"c": -1, axis: index, other: 0} for index in range(3)]


def test_each_coco_slice_has_its_own_file_name(tmp_path):
    images = saved_stack(tmp_path / "a.json", is_movie=True)["images"]
    assert [(image["file_name"], image["frame"]) for image in images] == [(f"a.tif#{n}", n) for n in range(3)]
    images = saved_stack(tmp_path / "a.json", slice_files=tuple(map(Path, ("s/IM3", "s/IM2", "s/IM1"))))["images"]
    assert [(image["file_name"], image["slice"]) for image in images] == [("IM3", 0), ("IM2", 1), ("IM1", 2)]


def test_coco_numbers_the_frames_of_one_file_as_the_file_does(tmp_path):
    images = saved_stack(tmp_path / "a.json", kind="dicom", pages=(2, 1, 0))["images"]
    assert [image["file_name"] for image in images] == ["a.tif#2", "a.tif#1", "a.tif#0"]


def test_rois_follow_the_sources_own_order_of_slices(tmp_path):
    assert [roi.position for roi in saved_stack(tmp_path / "a.zip", pages=(2, 1, 0))] == [3, 2, 1]


def test_rois_of_an_ome_tiff_with_channels_are_placed_for_a_hyperstack(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((3, 2, 5, 5), np.uint8), metadata={"axes": "ZCYX"})
    rois = saved_stack(tmp_path / "a.zip", read_scan(tmp_path / "a.ome.tif"))
    assert [(roi.c_position, roi.z_position, roi.t_position) for roi in rois] == [(0, 1, 0), (0, 2, 0), (0, 3, 0)]


def test_a_class_name_cannot_lead_out_of_a_roi_archive(tmp_path):
    find_contours(TOUCHING).save(tmp_path / "a.zip", {1: "../up", 3: "Zellkörper"})
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == ["__up 1.roi", "Zellkörper 2.roi"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_geojson_lies_on_the_stored_pixels_of_a_turned_image(orientation, tmp_path):
    stored = np.pad(nested_mask(), ((1, 4), (7, 0)))
    tifffile.imwrite(tmp_path / "a.tif", stored.astype(np.uint8), extratags=[(274, "H", 1, orientation)])
    scan = read_scan(tmp_path / "a.tif")
    save_objects(tmp_path / "a.geojson", Objects.from_mask(scan.pixels[..., 0], ["cell"]), scan)
    np.testing.assert_array_equal(np.any(read_geojson(tmp_path / "a.geojson", stored.shape), 0), stored)
