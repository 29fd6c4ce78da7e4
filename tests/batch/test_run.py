import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from kzoo import InputError
from tests.batch.support import table, written
from tests.helpers import disc, labelled_folder, picture, save, write_dicom

IMAGE = picture(disc())


def test_keeps_the_structure_and_skips_masks(run, tmp_path):
    labelled_folder(tmp_path / "in", ["p/a"])
    save(tmp_path / "in" / "=skin_lesion.png", IMAGE * 0)
    assert run().segmented == 2
    outputs = [f"{name}{end}" for name in ("=skin_lesion", "p/a") for end in (".geojson", "_mask.png", "_overlay.jpg")]
    assert written(tmp_path / "out") == sorted(
        [*outputs, "measurements.csv", "passed_over.csv", "report.html", "summary.csv"]
    )
    np.testing.assert_array_equal(*(Image.open(tmp_path / side / "p" / "a_mask.png") for side in ("in", "out")))
    assert [(row["image"], row["object"]) for row in table(tmp_path / "out")] == [("'=skin_lesion", "0"), ("p/a", "1")]


def test_no_two_inputs_share_an_output(run, tmp_path):
    names = ["x/a.png", "x/a.tif", "x/A.bmp", "x/a_png.png", "y/a.png", "z/y/a.png"]
    inputs = [save(tmp_path / name, picture(disc(radius=5 + index))) for index, name in enumerate(names)]
    assert run(*inputs).segmented == 6
    assert len({name.casefold() for name in written(tmp_path / "out")}) == 6 * 3 + 3
    assert len({row["area"] for row in table(tmp_path / "out")}) == 6


def test_all_that_is_passed_over_is_counted_and_listed(run, tmp_path, caplog):
    folder = labelled_folder(tmp_path / "in", "a")
    (folder / "b.vtk").write_text("# vtk DataFile")
    assert len(run().passed_over) == 2 and "b.vtk" in caplog.text and "--include-masks" in caplog.text
    assert table(tmp_path / "out", "passed_over.csv") == [
        {"file": str(folder / "b.vtk"), "reason": "in an unknown format"},
        {"file": str(folder / "a_mask.png"), "reason": f"taken for a mask: its image is {folder / 'a.png'}"},
    ]
    (folder / "b.vtk").unlink()
    assert run(include_masks=True).segmented == 1 and not (tmp_path / "out" / "passed_over.csv").exists()


def test_never_replaces_inputs_or_other_files(run, tmp_path):
    folder = labelled_folder(tmp_path / "in", ["a"])
    truth = (folder / "a_mask.png").read_bytes()
    with pytest.raises(InputError, match="mix with the inputs"):
        run(out=folder)
    assert run(folder / "a.png", out=folder, min_area=10**6).kept[0].new == folder / "a_mask.new.png"
    assert (folder / "a_mask.png").read_bytes() == truth
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not written by this command"):
        run(out=tmp_path)


def test_results_inside_the_input_folder_are_not_read_as_inputs(run, tmp_path):
    out = labelled_folder(tmp_path / "in", ["a"]) / "results"
    assert (run(out=out).segmented, run(out=out).segmented) == (1, 0)


def test_skips_what_is_finished_until_something_changes(run, tmp_path):
    folder = labelled_folder(tmp_path / "in", "abc")
    assert (run().segmented, run().skipped) == (3, 3)
    save(folder / "a.png", IMAGE)
    (tmp_path / "out" / "b.geojson").unlink()
    assert run().segmented == 2 and len(table(tmp_path / "out")) == 3
    os.utime(folder / "c.png", (0, 0))
    assert run().skipped == 3
    assert run(spacing=[0.5]).segmented == run(formats=["svg"]).segmented == 3
    assert not (tmp_path / "out" / "a.geojson").exists()
    (folder / "c.png").write_bytes(b"broken")
    assert len(run(formats=["svg"]).failed) == 1 and len(table(tmp_path / "out")) == 2


def test_a_failed_write_leaves_no_partial_file_and_is_done_again(run, tmp_path, monkeypatch):
    labelled_folder(tmp_path / "in", "a")
    real = os.replace

    def replace(source, target):
        if str(target).endswith(".png"):
            raise OSError(28, "No space left on device")
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        assert "No space left" in run().failed[0]
    assert not list((tmp_path / "out").glob("*.png")) and run().segmented == 1


def test_shards_cover_everything_once(run, tmp_path):
    labelled_folder(tmp_path / "in", "abcde")
    assert [run(shard=(index, 3)).segmented for index in (2, 1, 3)] == [2, 2, 1]
    assert [row["image"] for row in table(tmp_path / "out")] == list("abcde")


def test_volumes_get_masks_in_a_format_that_holds_them(run, tmp_path):
    ball = disc((5, 64, 64), radius=9)
    write_dicom(tmp_path / "in" / "series", picture(ball))
    assert not run(formats=["rtstruct", "imagej", "coco"]).failed
    tifffile.imwrite(tmp_path / "stack.tif", picture(ball))
    run(tmp_path / "stack.tif")
    assert {"series_mask.nii.gz", "series_rtstruct.dcm", "series_rois.zip"} < set(written(tmp_path / "out"))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out" / "stack_mask.tif") > 0, ball)
    assert float(table(tmp_path / "out")[0]["class_volume_ml"]) == pytest.approx(ball.sum() * 1.2e-3)
