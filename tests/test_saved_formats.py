"""What earlier releases saved still opens. Never regenerate these samples: add new ones beside them."""

import shutil

import keras
import numpy as np
import pytest

import kzoo
from kzoo.training import Recipe
from tests.helpers import ROOT, labelled_folder

pytestmark = pytest.mark.backend
SAVED = ROOT / "tests" / "saved"
IMAGES = np.float32(np.arange(2 * 8 * 8 * 3) * 37 % 256).reshape(2, 8, 8, 3)
RUN = {
    "architecture": "ChanVeseAttentionUNet",
    "arguments": {"widths": (2, 2), "steps": 1},
    "size": 16,
    "recipe": Recipe(epochs=2, steps_per_epoch=2, batch_size=2, learning_rate=1e-3, validation_split=0),
    "verbose": 0,
}


every_version = pytest.mark.parametrize("saved", [SAVED / "1", SAVED / "2"], ids=lambda folder: folder.name)


@every_version
@pytest.mark.parametrize(("name", "load"), [("preset", kzoo.from_preset), ("model.keras", keras.saving.load_model)])
def test_models_load(saved, name, load):
    np.testing.assert_allclose(load(saved / name).predict_on_batch(IMAGES), np.load(saved / "output.npy"), atol=1e-4)


@every_version
def test_a_checkpoint_resumes(saved, tmp_path, caplog):
    (folder := tmp_path / "out" / "training" / ".kzoo").mkdir(parents=True)
    shutil.copyfile(saved / "checkpoint.safetensors", folder / "checkpoint.safetensors")
    model = kzoo.train(labelled_folder(tmp_path / "data", "ab"), tmp_path / "out", **RUN)
    assert "Resuming after epoch 1" in caplog.text
    np.testing.assert_allclose(model.predict_on_batch(IMAGES), np.load(saved / "output.npy"), atol=1e-2)
