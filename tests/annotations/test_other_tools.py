"""Files as other tools write them, against those tools' own ways of filling them."""

import base64
import io
import json

import numpy as np
import pydicom
import pytest
import shapely
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.data import find_pairs
from kzoo.io import read_scan
from kzoo.objects import Objects
from kzoo.writing import save_objects
from tests.helpers import dice, disc, save, write_dicom

BLANK = np.zeros((40, 50), np.uint8)
CENTRES = np.indices(BLANK.shape)[::-1] + 0.5


def read(tmp_path, content, name="a.json", image=BLANK, **options):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return kzoo.read_outlines(tmp_path / name, image, **options)


def feature(geometry, name=None, **properties):
    classification = {"classification": {"name": name}} if name else {}
    return {"type": "Feature", "geometry": geometry.__geo_interface__, "properties": classification | properties}


def star(rng, count=9):
    """A polygon that is not convex, and may leave the image."""
    angles, radii = np.sort(rng.uniform(0, 2 * np.pi, count)), rng.uniform(6, 24, (count, 1))
    return rng.uniform(10, 35, 2) + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def test_geojson_covers_the_pixel_centres_that_shapely_finds(rng, tmp_path):
    for _ in range(20):
        area = shapely.make_valid(shapely.Polygon(star(rng))).symmetric_difference(shapely.Point(25, 20).buffer(7))
        np.testing.assert_array_equal(read(tmp_path, feature(area)).mask, shapely.contains_xy(area, *CENTRES))


def test_qupaths_detections_are_read_without_the_region_that_holds_them(tmp_path, caplog):
    cells = [feature(shapely.box(x, 5, x + 6, 11), objectType="cell") for x in (4, 10, 30)]
    others = [feature(shapely.box(0, 0, 45, 30), objectType="annotation"), feature(shapely.Point(3, 3))]
    drawn = read(tmp_path, [*cells, *others, feature(shapely.box(0, 32, 9, 39), "Region*")])
    assert [row["pixels"] for row in drawn.measure()] == [36] * 3
    assert "2 regions of interest" in caplog.text and "1 points" in caplog.text


def test_a_shape_within_a_later_one_stays_visible(tmp_path):
    nucleus, cell = feature(shapely.box(10, 10, 14, 14), "nucleus"), feature(shapely.box(5, 5, 25, 25), "Cell")
    for features in ([nucleus, cell], [cell, nucleus]):
        rows = read(tmp_path, {"type": "FeatureCollection", "features": features}).measure()
        assert {row["class"]: row["pixels"] for row in rows} == {"Cell": 384, "nucleus": 16}
    assert read(tmp_path, [nucleus, cell], labels=["cell"]).mask.sum() == 400


def test_an_outline_without_a_class_joins_the_only_one_or_is_refused(tmp_path):
    boxes = [feature(shapely.box(x, 0, x + 2, 2), name) for x, name in ((0, None), (5, "Tumor"), (9, "Stroma"))]
    assert [row["class"] for row in read(tmp_path, boxes[:2]).measure()] == ["Tumor"] * 2
    assert len(read(tmp_path, [*boxes[1:], feature(shapely.box(-1, -1, 30, 30))]).measure()) == 2  # a frame round them
    with pytest.raises(InputError, match=r"a\.json: an outline has no class.*Stroma, Tumor"):
        read(tmp_path, boxes)


def labelme(*shapes, path="a.png"):
    return {"shapes": shapes, "imagePath": path, "imageHeight": 40, "imageWidth": 50}


def test_labelme_shapes_are_drawn_as_labelme_draws_them(rng, tmp_path):
    for _ in range(10):
        points = star(rng).clip(0, (49.9, 39.9))
        (x, y), radius = points[0], np.hypot(*(points[1] - points[0]))
        cases = {
            "polygon": (points, "polygon", points),
            "rectangle": (points[:2], "rectangle", [points[:2].min(0), points[:2].max(0)]),
            "circle": (points[:2], "ellipse", [x - radius, y - radius, x + radius, y + radius]),
        }
        for kind, (given, method, where) in cases.items():
            expected = Image.fromarray(BLANK).copy()
            getattr(ImageDraw.Draw(expected), method)(np.ravel(where).tolist(), outline=1, fill=1)
            shape = {"label": "x", "points": given.tolist(), "shape_type": kind}
            np.testing.assert_array_equal(read(tmp_path, labelme(shape)).mask, expected, kind)


def test_labelme_groups_masks_and_ignored_areas(tmp_path):
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(encoded := io.BytesIO(), "PNG")
    patch = {"points": [[40, 1], [42, 3]], "shape_type": "mask", "mask": base64.b64encode(encoded.getvalue()).decode()}
    boxes = [{"points": [[x, 10], [x + 1, 11]], "shape_type": "rectangle"} for x in (0, 10, 20)]
    shapes = [patch | {"label": "a"}, *(box | {"label": "a", "group_id": 0} for box in boxes[:2])]
    save(tmp_path / "photo.png", BLANK)
    content = labelme(*shapes, boxes[2] | {"label": "__ignore__"}, path="..\\old\\photo.png")
    (tmp_path / "renamed.json").write_text(json.dumps(content))
    _, labels = find_pairs(tmp_path)[0].read(ImageSpec(task="instances", tiled=True))
    assert np.unique(labels, return_counts=True)[1].tolist() == [4, 1985, 3, 8] and labels[0, 3, 42] == 1


def coco(*segmentations):
    annotations = [{"image_id": 7, "category_id": 3, "segmentation": one} for one in segmentations]
    image = {"id": 7, "file_name": "a.png", "height": 40, "width": 50}
    return {"images": [image], "annotations": annotations, "categories": [{"id": 3, "name": "cell"}]}


def test_coco_run_lengths_and_polygons_match_pycocotools(rng, tmp_path):
    for density in (0.001, 0.1, 0.6, 0.999, 1):
        mask = rng.random(BLANK.shape) < density
        packed = coco_masks.encode(np.asfortranarray(mask, np.uint8))
        drawn = read(tmp_path, coco(packed | {"counts": packed["counts"].decode()}))
        np.testing.assert_array_equal(drawn.mask, mask)
    for _ in range(10):
        polygons = [star(rng).ravel().tolist() for _ in range(2)]
        theirs = coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(polygons, 40, 50)))
        assert dice(read(tmp_path, coco(polygons)).mask, theirs) > 0.985


def test_a_real_roboflow_export(shared_data):
    folder = shared_data / "files" / "roboflow_coco"
    pairs = find_pairs(folder)
    assert [sum(pair.part == part for pair in pairs) for part in ("train", "validation", "test")] == [24, 6, 10]
    theirs = COCO(folder / "valid" / "_annotations.coco.json")
    for pair in (pair for pair in pairs if pair.part == "validation"):
        (number,) = (key for key, image in theirs.imgs.items() if image["file_name"] == pair.image.files[0].name)
        expected = sum(theirs.annToMask(annotation) for annotation in theirs.imgToAnns[number])
        assert np.sum(pair.read(ImageSpec())[1][0] != (expected > 0)) <= 0.005 * np.sum(
            expected
        ) and pair.legend.names == {1: "Tumor"}


def test_yolo_polygons_with_the_names_of_their_data_set(tmp_path):
    (tmp_path / "data.yaml").write_text("names:\n  0: rod\n  1: cone\n")
    (tmp_path / "labels" / "train").mkdir(parents=True)
    for name in "ab":
        save(tmp_path / "images" / "train" / f"{name}.png", BLANK)
    (tmp_path / "labels" / "train" / "a.txt").write_text("1 0.2 0.25 0.6 0.25 0.6 0.5 0.2 0.5\n\n")
    first, second = find_pairs(tmp_path)
    expected = BLANK.copy()
    expected[10:20, 10:30] = 1
    np.testing.assert_array_equal(first.read(ImageSpec())[1][0], expected)
    assert first.legend.names == {1: "cone"} and not second.read(ImageSpec())[1].any()


def test_a_structure_set_finds_its_series_and_its_regions_are_picked_by_name(tmp_path):
    body, tumour = (np.stack([disc((40, 50), (20, 25), radius)] * 3) for radius in (15, 5))
    scans = [read_scan(write_dicom(tmp_path / name, body * 100)) for name in ("first", "second")]
    for shift, scan in enumerate(scans):
        mask = np.roll(body + np.uint8(tumour), shift, 2)
        save_objects(path := tmp_path / f"RS.{9 - shift}.dcm", Objects.from_mask(mask, ["BODY", "GTV"]), scan)
        # A planning system draws the body without a hole for the tumour, and in any order.
        structures = pydicom.dcmread(path)
        save_objects(path, Objects.from_mask(np.uint8(mask > 0), ["BODY"]), scan)
        structures.ROIContourSequence = [structures.ROIContourSequence[1], pydicom.dcmread(path).ROIContourSequence[0]]
        structures.save_as(path)
    for shift, pair in enumerate(find_pairs(tmp_path)):
        np.testing.assert_array_equal(pair.read(ImageSpec())[1], np.roll(body + np.uint8(tumour), shift, 2))
    np.testing.assert_array_equal(find_pairs(tmp_path, labels=["body"])[0].read(ImageSpec())[1], body)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.geojson", '{"type": "Feature", "geom', "Unterminated"),
        ("a.geojson", '{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 1], [2, 2]]]}', "not finite"),
        ("a.geojson", feature(shapely.box(1e3, 1e3, 1e15, 1e15)), "none of its outlines covers a pixel"),
        ("a.json", coco([]), "only a box"),
        ("a.json", coco({"size": [40, 50], "counts": [5, 10**6]}), "do not fit"),
        ("a.json", coco({"size": [10**6, 10**6], "counts": [5, 10**11]}), "past the limit"),
        ("a.json", labelme() | {"imageWidth": 500}, "drawn on an image of 500x40, but the array is 50x40"),
        ("a.txt", "0 0.5 0.5 0.1 0.1", "line 1 is only a box"),
        ("a.txt", "0 5 5 20 5 20 20", "not shares of the image"),
        ("a.csv", "x,y\n1,2", "must name the columns"),
        ("a.roi", "not a ROI" * 10, "not an ImageJ ROI"),
    ],
)
def test_bad_outlines_are_refused_by_name_and_cause(name, content, cause, tmp_path):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(tmp_path, content, name)
