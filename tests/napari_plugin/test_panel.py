import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import kzoo
from kzoo.napari_plugin.examples import next_model, save_example
from tests.helpers import ROOT, disc, picture


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs a virtual display")
def test_outline_correct_save_and_fine_tune_in_napari(tmp_path, bright_preset):
    command = ["xvfb-run", "-a", sys.executable, "-m", "tests.napari_plugin.walk_through", tmp_path, bright_preset]
    private = {"NAPARI_CONFIG": str(tmp_path / "settings.yaml"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    finished = subprocess.run(command, cwd=ROOT, env=os.environ | private, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    (pair,) = kzoo.data.find_pairs(tmp_path / "examples")
    scan, labels = pair.read(kzoo.ImageSpec())
    assert np.array_equal(scan.pixels[0, ..., 0], picture(disc()))
    assert labels[0, 4, 4] == 1 and np.array_equal(labels[0, 10:], disc()[10:])
    assert next_model(tmp_path / "examples").name == "examples_model2"


@pytest.mark.parametrize(("shape", "sides"), [((9, 8), 2), ((9, 8, 3), 2), ((3, 9, 8), 3), ((4, 9, 8, 3), 3)])
def test_saved_examples_read_back_and_never_replace_another_image(shape, sides, tmp_path, rng):
    first, second = rng.integers(255, size=(2, *shape), dtype=np.uint8)
    labels = rng.integers(400, size=shape[:sides])
    for image, own in ((first, 0 * labels), (second, labels // 2), (first, labels)):
        save_example(tmp_path, "../same name", image, own)
    read = [pair.read(kzoo.ImageSpec()) for pair in kzoo.data.find_pairs(tmp_path)]
    for (scan, found), image, own in zip(read, (first, second), (labels, labels // 2), strict=True):
        assert np.array_equal(scan.pixels.squeeze(), image) and np.array_equal(found.squeeze(), own)
    with pytest.raises(kzoo.InputError, match="The labels are"):
        save_example(tmp_path, "a", first, labels[1:])
