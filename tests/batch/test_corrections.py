"""`segment`'s results, corrected in an editor, are measured and trained on where they lie."""

import json
import shutil

import numpy as np
import pytest
import roifile
import shapely
import tifffile
from skimage.measure import regionprops

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.data import find_pairs
from kzoo.data.samples import load_folder
from tests.annotations.test_other_tools import feature
from tests.batch.support import table
from tests.helpers import ROOT, disc, picture, run_kzoo, save

BOX = np.pad(np.ones((10, 20), bool), ((2, 52), (4, 40)))
EDITS = {
    "a_mask.png": lambda path: save(path, BOX),
    "a_mask.tif": lambda path: tifffile.imwrite(path, np.int32(BOX)),
    "a.geojson": lambda path: path.write_text(json.dumps([feature(shapely.box(4, 2, 24, 12))])),
    "a.png.geojson": lambda path: path.write_text(json.dumps([feature(shapely.box(4, 2, 24, 12), "spot")])),
    "a_RoiSet.zip": lambda path: roifile.ImagejRoi.frompoints([(4, 2), (24, 2), (24, 12), (4, 12)]).tofile(path),
}


@pytest.fixture
def out(run, tmp_path):
    for name in "ab":
        save(tmp_path / "project" / "in" / f"{name}.png", picture(disc()))
    run(tmp_path / "project" / "in", out=tmp_path / "project" / "out")
    return tmp_path / "project" / "out"


def pixels(folder):
    return {row["image"]: (int(row["pixels"]), row["outlines"]) for row in table(folder)}


def masks(folder, **options):
    return [(pair.read(ImageSpec())[1][0] > 0).tolist() for pair in find_pairs(folder, **options)]


@pytest.mark.parametrize("name", EDITS)
def test_the_edited_form_counts_in_training_and_in_both_tables(name, out, run, tmp_path):
    EDITS[name](out / name)
    for folder in (out, out.parent):
        assert masks(folder) == [BOX.tolist(), disc().tolist()]
    assert masks(out, edited_only=True) == [BOX.tolist()]
    assert load_folder(find_pairs(out), ImageSpec()).spec.classes == ("spot",)
    for options in ({}, {}, {"largest": True}):
        assert run(out.parent / "in", out=out, **options).corrected == ["a"]
        assert pixels(out) == {"a": (200, name), "b": (disc().sum(), "")}
    kzoo.measure(out, tmp_path / "measured")
    assert pixels(tmp_path / "measured") == {"a": (200, name), "b": (disc().sum(), "b_mask.png")}


def test_the_table_returns_to_the_model_when_the_edit_goes(out, run):
    EDITS["a.png.geojson"](out / "a.png.geojson")
    run(out.parent / "in", out=out)
    (out / "a.png.geojson").unlink()
    assert not run(out.parent / "in", out=out).corrected and pixels(out)["a"] == (disc().sum(), "")


def test_a_file_that_was_only_saved_again_does_not_count_but_two_edits_must_agree(out, run, caplog):
    EDITS["a.geojson"](out / "a.geojson")
    save(out / "a_mask.png", disc(), compress_level=0)
    assert masks(out)[0] == BOX.tolist()
    save(out / "a_mask.png", disc(radius=5))
    with pytest.raises(InputError, match=r"a_mask\.png and .*a\.geojson outline .* differently"):
        masks(out)
    assert not run(out.parent / "in", out=out).corrected and "do not follow your correction of a" in caplog.text


def test_results_follow_a_move_and_notice_a_changed_input(out, tmp_path):
    moved = shutil.move(out.parent, tmp_path / "moved")
    assert len(masks(moved / "out")) == 2
    save(moved / "in" / "a.png", picture(BOX))
    with pytest.raises(InputError, match=r"a\.png: has changed since"):
        masks(moved / "out")


def test_unedited_results_are_counted_and_never_replace_a_persons_mask(out, caplog):
    save(out.parent / "in" / "a_mask.png", BOX)
    assert masks(out.parent) == [BOX.tolist(), disc().tolist()]
    assert "1 of 2 images have a model's outlines that nobody has edited" in caplog.text


def test_results_of_version_1_are_found_with_their_inputs():
    pairs = find_pairs(ROOT / "tests" / "saved" / "1" / "results")
    assert [pair.mask.files[0].name for pair in pairs] == ["a_mask.png", "b_mask.png"]
    with pytest.raises(InputError, match=r"a\.png: is gone"):
        pairs[0].read(ImageSpec())


def test_label_images_are_measured_as_scikit_image_measures_them(rng, tmp_path):
    labels = np.zeros((100, 100), np.uint16)
    for number in range(20):
        labels[disc(labels.shape, [10 + number // 5 * 20, 10 + number % 5 * 20], 3 + number / 4)] = 2 * number + 1
    save(tmp_path / "in" / "a.png", image := rng.integers(0, 255, labels.shape, np.uint8))
    save(tmp_path / "in" / "a_masks.png", labels)
    finished = run_kzoo("measure", "in", "--out", "out", "--spacing", "0.002", cwd=tmp_path, KERAS_BACKEND="unused")
    assert finished.returncode == 0, finished.stderr
    rows = {int(row["object"]): row for row in table(tmp_path / "out")}
    for region in regionprops(labels, image):
        row = rows.pop(region.label)
        ours = [float(row[name]) for name in ("pixels", "intensity_mean_0", "axis_major")]
        assert ours == pytest.approx([region.area, region.intensity_mean, 2 * region.axis_major_length])
    assert not rows and table(tmp_path / "out", "summary.csv")[0]["unit"] == "µm"


@pytest.mark.parametrize("name", ["a_mask.png", "a.geojson", "a_RoiSet.zip"])
def test_labels_without_images_are_measured_without_intensities(name, tmp_path):
    (tmp_path / "in").mkdir()
    EDITS[name](tmp_path / "in" / name)
    kzoo.measure(tmp_path / "in", tmp_path / "out")
    (row,) = table(tmp_path / "out")
    assert row["pixels"] == "200" and "intensity_mean_0" not in row


def test_one_bad_mask_is_named_and_the_rest_are_measured(tmp_path):
    for name, mask in (("a", BOX), ("b", BOX[1:])):
        save(tmp_path / "in" / f"{name}.png", picture(disc()))
        save(tmp_path / "in" / f"{name}_mask.png", mask)
    measured = kzoo.measure(tmp_path / "in", tmp_path / "out")
    assert measured.count == 1 and "b_mask.png" in measured.failed[0] and list(pixels(tmp_path / "out")) == ["a"]


def test_photographs_are_not_taken_for_masks(rng, tmp_path):
    save(tmp_path / "in" / "a.png", rng.integers(0, 255, (64, 64), np.uint8))
    with pytest.raises(InputError, match="layouts would work"):
        kzoo.measure(tmp_path / "in", tmp_path / "out")


def test_a_roi_whose_random_name_starts_with_digits_is_on_no_slice(tmp_path):
    (tmp_path / "in").mkdir()
    roi = roifile.ImagejRoi.frompoints([[2, 2], [12, 2], [12, 9]], name="64346124-0872-11f2-a45a-02fc00000001")
    roifile.roiwrite(tmp_path / "in" / "a_RoiSet.zip", [roi])
    kzoo.measure(tmp_path / "in", tmp_path / "out")
    assert [row["slice"] for row in table(tmp_path / "out")] == ["0"]
