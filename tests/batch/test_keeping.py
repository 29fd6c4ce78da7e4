"""Nobody's work is replaced, and no input is counted twice."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kzoo
from tests.batch.support import table, written
from tests.helpers import ROOT, disc, labelled_folder, picture, save

SMALL, LARGE = disc(radius=6), disc(radius=14)
EMPTY = {"min_area": 10**6}  # options that change every result


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, mask):
    return save(Path(name), picture(mask))


def pixels(name):
    return np.count_nonzero(Image.open(name))


def inputs(name="measurements.csv"):
    return {row["image"]: Path(row["input"]).as_posix() for row in table(Path("out"), name)}


def test_edits_stay_and_new_results_go_beside_them(run, caplog):
    put("in/a.png", LARGE)
    run("in")
    save(Path("out/a_mask.png"), SMALL)
    Path("out/a.geojson").write_text("mine")
    assert len(run("in", formats=["svg"]).kept) == 2
    assert all(name in caplog.text for name in ("a_mask.png, which has been edited", "a_mask.new.png", "a.geojson"))
    assert (pixels("out/a_mask.png"), pixels("out/a_mask.new.png")) == (SMALL.sum(), LARGE.sum())
    assert run("in", formats=["svg"]).skipped == 1

    Path("out/a_mask.new.png").write_text("mine too")
    run("in", **EMPTY)
    assert (Path("out/a.geojson").read_text(), Path("out/a_mask.new.png").read_text()) == ("mine", "mine too")
    assert pixels("out/a_mask.new2.png") == 0

    Path("out/a_mask.png").unlink()
    run("in", **EMPTY)
    assert pixels("out/a_mask.png") == 0 and not Path("out/a_mask.new2.png").exists()


def test_an_edited_table_stays(run, bright):
    labelled_folder(Path("in"), "a")
    evaluation = kzoo.evaluate("in", bright)
    for _ in range(2):
        assert run("in").report.name == evaluation.save("scores").name == "report.html"
        Path("out/measurements.csv").write_text("mine")
        Path("scores/cases.csv").write_text("mine")
    run("in")
    evaluation.save("scores")
    assert inputs("measurements.new.csv") == {"a": "in/a.png"} and len(table(Path("scores"), "cases.new.csv")) == 1
    assert Path("out/measurements.csv").read_text() == Path("scores/cases.csv").read_text() == "mine"


@pytest.mark.parametrize("is_archived", [False, True])
def test_another_input_of_the_same_name_gets_its_own(is_archived, run):
    put("monday/a.png", SMALL)
    put("tuesday/a.png", LARGE)
    run("monday")
    if is_archived:
        shutil.rmtree("monday")
    assert (run("tuesday").segmented, run("tuesday").skipped) == (1, 1)
    assert inputs() == {"a": "monday/a.png", "tuesday_a": "tuesday/a.png"}
    assert (pixels("out/a_mask.png"), pixels("out/tuesday_a_mask.png")) == (SMALL.sum(), LARGE.sum())


def test_new_content_at_a_path_moves_the_earlier_results_aside(run, caplog):
    for mask in (SMALL, LARGE, LARGE & False):
        put("in/a.png", mask)
        run("in")
        Path("out/a.geojson").write_text(str(mask.sum()))
    assert [pixels(f"out/{at}a_mask.png") for at in ("earlier/1/", "earlier/2/", "")] == [SMALL.sum(), LARGE.sum(), 0]
    assert Path("out/earlier/1/a.geojson").read_text() == str(SMALL.sum()) and "earlier" in caplog.text
    assert list(inputs()) == ["a"] and list(inputs("earlier/measurements.csv")) == ["earlier/1/a", "earlier/2/a"]


def test_renamed_moved_and_deleted_inputs_are_not_counted(run):
    for radius, name in enumerate("abc", 5):
        put(f"old/{name}.png", disc(radius=radius))
    run("old")
    Path("old").rename("in")
    assert run("in").skipped == 3
    Path("out/c.geojson").write_text("mine")
    Path("in/b.png").rename("b.png")
    Path("in/c.png").rename("in/d.png")
    put("in/a.bmp", LARGE)
    run("in")
    assert inputs() == {"a": "in/a.png", "a_bmp": "in/a.bmp", "d": "in/d.png"}
    assert inputs("earlier/measurements.csv") == {"b": "in/b.png"} and Path("out/b_mask.png").exists()
    assert [name for name in written(Path("out")) if name.startswith("c")] == ["c.geojson"]
    Path("b.png").rename("in/b.png")
    assert run("in", "in/a.png").skipped == 4 and len(inputs()) == 4


def test_inputs_that_swap_names_get_their_own_results(run):
    for first, second in ((SMALL, LARGE), (LARGE, SMALL)):
        put("in/a.png", first)
        put("in/b.png", second)
        run("in")
    assert (pixels("out/a_mask.png"), pixels("out/b_mask.png")) == (LARGE.sum(), SMALL.sum())
    assert len(written(Path("out"))) == 2 * 3 + 3


def test_files_that_become_channels_of_one_case_are_counted_once(run):
    put("in/a_t1.png", SMALL)
    put("in/a_flair.png", LARGE)
    run("in")
    run("in", channels={"t1": "t1", "flair": "flair"})
    assert list(inputs()) == ["a"]


@pytest.mark.parametrize("pattern", ["*.json", "*.findings", "summaries"])
@pytest.mark.parametrize("junk", ["", "[]", '{"name": "a", "origin": 1, "outputs": null}'])
def test_a_damaged_record_loses_nothing(pattern, junk, run):
    put("in/a.png", LARGE)
    run("in")
    Path("out/a.geojson").write_text("mine")
    next(Path("out/.kzoo-segment").glob(pattern)).write_text(junk)
    assert not run("in").failed and inputs() == {"a": "in/a.png"} and Path("out/a.geojson").read_text() == "mine"
    assert [kept.path.name for kept in run("in", **EMPTY).kept] == ["a.geojson"]


def test_a_record_cannot_reach_outside_its_folder(run):
    put("in/a.png", LARGE)
    run("in")
    path = next(Path("out/.kzoo-segment").glob("*.json"))
    record = json.loads(path.read_text())
    shutil.copy("out/a_mask.png", "copy.png")
    record["outputs"]["../copy.png"] = record["outputs"]["a_mask.png"]
    path.write_text(json.dumps(record))
    assert not run("in", **EMPTY).failed and Path("copy.png").exists()


def test_a_folder_from_version_1_keeps_its_rows_and_files(run):
    shutil.copytree(ROOT / "tests" / "saved" / "1" / "results", "out")
    for path in Path("out/.kzoo-segment").glob("*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps(record | {"origin": str(Path(record["rows"][0]["input"]).resolve())}))
    old_table = Path("out/measurements.csv").read_bytes()
    Path("out/a.geojson").write_text("mine")
    assert run(put("in/a.png", LARGE), **EMPTY).segmented == 1
    assert inputs() == {"a": "in/a.png", "b": "in/b.png"} and Path("out/a.geojson").read_text() == "mine"
    assert (pixels("out/a_mask.png"), pixels("out/a_mask.new.png")) == (LARGE.sum(), 0)
    assert Path("out/earlier/1/measurements.csv").read_bytes() == old_table


def test_a_kill_at_any_rename_makes_no_file_look_edited(run, monkeypatch):
    put("in/a.png", LARGE)
    run("in")
    real, killed = os.replace, []

    def replace(source, target):
        real(source, target)
        killed.append(shutil.copytree("out", Path(f"killed{len(killed)}")))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        run("in", formats=["imagej"], **EMPTY)
    assert len(killed) >= 8
    for state in killed:
        assert not run("in", out=state).kept and pixels(state / "a_mask.png") == LARGE.sum()
        assert written(state) == [
            "a.geojson",
            "a_mask.png",
            "a_overlay.jpg",
            "measurements.csv",
            "report.html",
            "summary.csv",
        ]


def test_runs_at_once_do_not_fail_or_replace_each_other(run):
    for index in range(6):
        put(f"x/{index}.png", SMALL)
        put(f"y/{index}.png", LARGE)
    with ThreadPoolExecutor(3) as pool:
        assert not any(summary.failed or summary.kept for summary in pool.map(run, "xyx"))
    areas = sorted(pixels(f"out/{name}_mask.png") for name in inputs())
    assert areas == [SMALL.sum()] * 6 + [LARGE.sum()] * 6
