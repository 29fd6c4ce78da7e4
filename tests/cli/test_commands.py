import json
import re

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from typer.testing import CliRunner

import kzoo
from kzoo.cli import app
from tests.helpers import disc, labelled_folder, picture, run_kzoo, run_python, save


def test_an_unreadable_file_is_named_and_the_rest_are_finished(bright, bright_preset, tmp_path):
    (labelled_folder(tmp_path / "in", "ac") / "[b]roken.png").write_bytes(b"no picture")
    finished = run_kzoo(
        "segment", "in", "--preset", bright_preset, "--out", "out", "--format", "svg,coco", cwd=tmp_path
    )
    assert finished.returncode == 1 and "2 segmented, 0 already done, 1 failed" in finished.stdout
    assert "[b]roken.png: cannot be read" in finished.stderr and "Channels: t1, flair, t2" in finished.stderr
    assert (tmp_path / "out" / "c.svg").exists() and (tmp_path / "out" / "a_coco.json").exists()


@pytest.mark.parametrize("channels", ["t2,flair,t1", "flair=b.png,t1=c,t2=a"])
def test_three_files_are_one_case(channels, bright, bright_preset, tmp_path):
    files = [
        save(tmp_path / f"{name}.png", picture(disc(radius=radius)))
        for name, radius in zip("abc", (4, 14, 9), strict=True)
    ]
    finished = run_kzoo("segment", *files, "--preset", bright_preset, "--out", tmp_path / "out", "--channels", channels)
    (mask,) = (tmp_path / "out").glob("*_mask.png")
    assert finished.returncode == 0 and np.array_equal(np.asarray(Image.open(mask)) > 0, disc())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "cv_atention_unet_lg"], "Did you mean cv_attention_unet_lgg"),
        (["--format", "pdf"], "Unknown format pdf"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["--spacing", "0"], "positive"),
        (["--channels", "t9=0"], "has no channel t9"),
        ([], "No images in"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(options, message, bright_preset, tmp_path):
    finished = run_kzoo("segment", ".", "--preset", bright_preset, "--out", "out", *options, cwd=tmp_path)
    assert finished.returncode == 2 and message in finished.stderr and "Traceback" not in finished.stderr
    assert not list(tmp_path.iterdir())


def test_the_demo_outlines_blue_nuclei(tmp_path):
    finished = run_kzoo("demo", cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    features = json.loads((tmp_path / "kzoo-demo" / "ihc.geojson").read_text())["features"]
    inside = tifffile.imread(tmp_path / "kzoo-demo" / "ihc_mask.tif") > 0
    red, _, blue = skimage.data.immunohistochemistry()[inside].T
    assert 60 < len(features) < 200 and np.mean(blue > red) > 0.8


def test_presets_are_listed():
    listed = run_kzoo("presets").stdout
    assert len(kzoo.list_presets()) == 6 and all(name in listed for name in kzoo.list_presets())


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("kzoo, kzoo.cli", "numpy"),
        ("kzoo.contours, kzoo.writing.outlines, kzoo.evaluation.run, kzoo.hub.upload", "keras"),
    ],
)
def test_imports_stay_light(modules, unwanted):
    assert run_python(f"import sys, {modules}; print({unwanted!r} in sys.modules)").strip() == "False"


@pytest.mark.parametrize("command", ["", *(one.callback.__name__ for one in app.registered_commands)])
def test_the_help_names_no_python_type_and_cuts_no_sentence_short(command):
    text = CliRunner().invoke(app, [*command.split(), "--help"]).output
    assert "Usage" in text and not re.search(r"<\w.*>|\w\.\.\.$", text.partition("\n")[2], re.MULTILINE)
