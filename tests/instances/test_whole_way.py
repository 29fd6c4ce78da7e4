"""From a picture of touching objects to files, tables and scores, through a network whose answers are ideal."""

import csv
import json
import zipfile

import numpy as np
import pytest
import shapely
import tifffile
from pycocotools.coco import COCO
from shapely.geometry import shape
from skimage import measure

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.batch.run import segment_files
from kzoo.inference import Network
from kzoo.io import Scan
from kzoo.objects import Objects
from kzoo.objects.measuring import measurement_rows
from kzoo.tasks import Instances
from kzoo.writing import save_objects
from tests.helpers import save
from tests.instances.support import crowd, ideal_heads, same_objects

TRUTH = crowd(200, 24, 40)


class Ideal(Network):
    """Each grey level is an object."""

    spec = ImageSpec(task="instances", tiled=True, size=128, single_channel="nuclei", unit="um", classes=["nucleus"])

    def run(self, batch):
        return [np.stack([ideal_heads(image[..., 0]) for image in batch])]


@pytest.fixture(scope="module")
def result():
    return Ideal().segment(np.uint8(TRUTH), diameter=24)


def test_tiles_leave_no_cut_or_doubled_object(result):
    assert measure.label(TRUTH > 0).max() < 30 and result.instances.max() == 40
    assert same_objects(result.instances, TRUTH)
    np.testing.assert_array_equal([result.mask, result.probability > 0.5, result.contours.to_mask()], [TRUTH > 0] * 3)


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_every_file_fills_back_to_the_same_numbers(result, tmp_path):
    for suffix in (".geojson", ".json", ".zip", ".tif"):
        result.save(tmp_path / f"a{suffix}")
    filled, coco = np.zeros((2, *TRUTH.shape), int), COCO(tmp_path / "a.json")
    for feature in json.loads((tmp_path / "a.geojson").read_text())["features"]:
        inside = shapely.contains_xy(shape(feature["geometry"]), *np.indices(TRUTH.shape)[::-1] + 0.5)
        filled[0] += inside * feature["properties"]["object"]
    for annotation in coco.anns.values():
        filled[1] += coco.annToMask(annotation) * annotation["object"]
        assert annotation["category_id"] == 1 and annotation["score"] > 0.9
    np.testing.assert_array_equal([*filled, tifffile.imread(tmp_path / "a.tif")], [result.instances] * 3)
    assert zipfile.ZipFile(tmp_path / "a.zip").namelist() == [f"nucleus {n}.roi" for n in range(1, 41)]


def test_outlines_are_sub_pixel():
    heads = ideal_heads(np.pad(np.ones((20, 20), int), 10))
    heads[10:30, 10, 0], heads[10:30, 9, 0] = 3, -1  # so the logit is zero a quarter of a pixel from column 9
    objects = Instances().decode({"heads": heads[None]}, ["nucleus"])
    assert objects.rings[0][0][:, 0].min() == pytest.approx(9.25)


def test_a_label_image_holds_more_than_65535_objects_and_its_calibration(tmp_path):
    numbers = np.arange(300 * 300, dtype=np.int32).reshape(1, 300, 300)
    save_objects(
        tmp_path / "a.tif", Objects.from_instances(numbers, "a"), Scan(numbers[..., None], spacing=(5e-4, 5e-4))
    )
    saved = kzoo.io.read_mask(tmp_path / "a.tif")
    assert saved.pixels.dtype == np.uint32 and saved.spacing == pytest.approx((5e-4, 5e-4))
    np.testing.assert_array_equal(saved.pixels[..., 0], numbers)


def test_dropping_objects_leaves_no_gaps_in_the_numbers(result):
    areas = np.array([row["area"] for row in result.measure()])
    cleaned = result.cleaned(min_area=np.median(areas))
    assert same_objects(cleaned.instances, result.instances * np.append(0, areas >= np.median(areas))[result.instances])
    assert cleaned.instances.max() == cleaned.objects.count == len(cleaned.objects.scores) < 40
    assert result.cleaned(largest=True).instances.max() == 1


def test_a_stacks_objects_are_per_slice():
    stack = Ideal().segment(np.uint8([TRUTH, 0 * TRUTH, TRUTH])[..., None], diameter=24)
    assert [np.unique(plane).tolist() for plane in stack.instances] == [[0, *range(1, 41)], [0], [0, *range(41, 81)]]


@pytest.mark.parametrize("seed", range(8))
def test_measurements_are_those_of_regionprops(seed):
    rng = np.random.default_rng(seed)
    labels = measure.label(rng.integers(3, size=(12, 15)).repeat(1 + seed % 3, 0)) if seed else TRUTH
    image = rng.integers(60000, size=(*labels.shape, 2), dtype=np.uint16)
    rows = measurement_rows(Objects.from_instances(labels[None], "a"), image[None], (2e-3, 5e-4), "um")
    for row, region in zip(rows, measure.regionprops(labels, image, spacing=(0.5, 2)), strict=True):
        top, left, bottom, right = region.bbox
        expected = {
            "object": region.label,
            "pixels": region.num_pixels,
            "axis_major": region.axis_major_length,
            "axis_minor": region.axis_minor_length,
            "eccentricity": region.eccentricity,
            "solidity": region.solidity,
            "touches_border": not (top and left and bottom < labels.shape[0] and right < labels.shape[1]),
            "intensity_mean_0": region.intensity_mean[0],
            "intensity_min_1": region.intensity_min[1],
            "intensity_max_1": region.intensity_max[1],
            "intensity_sum_0": image[labels == region.label, 0].sum(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_a_folder_run_measures_every_channel_in_micrometres(tmp_path):
    (tmp_path / "in").mkdir()
    channels, calibration = np.uint8([7 + 0 * TRUTH, TRUTH, 9 + 0 * TRUTH]), {"axes": "CYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "in" / "a.tif", channels, imagej=True, resolution=(2, 2), metadata=calibration)
    with pytest.raises(InputError, match="--channels nuclei=0"):
        Ideal().segment(tmp_path / "in" / "a.tif")
    segment_files([tmp_path / "in"], Ideal(), tmp_path / "out", channels={"nuclei": 1}, diameter=24)
    rows, (summary,) = (
        list(csv.DictReader((tmp_path / "out" / name).read_text("utf-8-sig").splitlines()))
        for name in ("measurements.csv", "summary.csv")
    )
    assert {(row["unit"], row["intensity_mean_0"], row["intensity_max_2"]) for row in rows} == {("µm", "7", "9")}
    assert summary["count"] == "40" and float(summary["total_area"]) == pytest.approx((TRUTH > 0).sum() / 4, rel=0.01)
    assert same_objects(tifffile.imread(tmp_path / "out" / "a_mask.tif"), TRUTH)


def test_evaluation_counts_objects(tmp_path):
    save(tmp_path / "a.png", np.uint8(TRUTH * (TRUTH > 4)))
    save(tmp_path / "a_mask.png", np.uint16(TRUTH * 100))
    evaluation = kzoo.evaluate(tmp_path, Ideal(), diameter=24)
    assert (evaluation.mean("ap50"), evaluation.mean("count_error")) == (0.9, -4)
    assert "panoptic_quality" in str(evaluation) and evaluation.save(tmp_path.with_name("scores")).exists()
    save(tmp_path / "a_mask.png", TRUTH > 0)
    with pytest.raises(InputError, match="different numbers"):
        kzoo.evaluate(tmp_path, Ideal())
