import sys

import keras
import numpy as np
import pytest
from PIL import Image

import kzoo
from kzoo.engine.export import is_installed
from tests.helpers import dice, labelled_folder, run_python

pytestmark = [
    pytest.mark.backend,
    pytest.mark.skipif(keras.config.backend() == "tensorflow", reason="it is about the other backends"),
]
# `main` blocks TensorFlow, so the commands run as they do where it is not installed.
COMMANDS = """
import os, sys
from kzoo.cli import main

os.chdir(sys.argv[1])
for command in (
    ["train", "data", "--preset", sys.argv[2], "--out", "model", "--epochs", "1", "--steps-per-epoch", "1"],
    ["segment", "data/0.png", "--preset", "model", "--engine", "keras", "--out", "results"],
    ["evaluate", "data", "--preset", "model", "--engine", "keras", "--out", "scores"],
):
    sys.argv[1:] = command
    try:
        main()
    except SystemExit as exit:
        assert not exit.code, command
print([name for name, module in sys.modules.items() if name.startswith("tensorflow") and module])
"""


def test_the_commands_never_import_tensorflow(bright_preset, tmp_path):
    labelled_folder(tmp_path / "data", "0123456789")
    printed = run_python(COMMANDS, tmp_path, bright_preset, KERAS_BACKEND=keras.config.backend())
    assert printed.splitlines()[-1] == "[]"
    found, truth = (np.asarray(Image.open(tmp_path / folder / "0_mask.png")) for folder in ("results", "data"))
    assert dice(found, truth) > 0.9 and (tmp_path / "scores" / "cases.csv").exists()


def test_blocking_tensorflow_leaves_it_to_the_converter_process(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert is_installed("tensorflow") and not is_installed("no_such_package")


def test_from_folder_says_what_to_install_or_use(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ImportError, match=r"pip install tensorflow-cpu.*kzoo\.train"):
        kzoo.data.from_folder(tmp_path)


def test_from_folder_leaves_the_gpus_visible_and_their_memory_free(monkeypatch, tmp_path):
    import tensorflow as tf

    growth = {}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [f"{kind}:0", f"{kind}:1"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", growth.__setitem__)
    monkeypatch.delattr(tf.config, "set_visible_devices")
    kzoo.data.from_folder(labelled_folder(tmp_path, "0"))
    assert growth == {"GPU:0": True, "GPU:1": True}
