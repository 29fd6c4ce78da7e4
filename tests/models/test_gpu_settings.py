"""Both papers' networks train with the settings that a GPU gets, here on the CPU."""

import keras
import numpy as np
import pytest

from kzoo import models
from kzoo.training import Recipe
from kzoo.training.devices import Devices
from tests.helpers import disc, picture

pytestmark = pytest.mark.backend

TINY = {
    "UNet": {"widths": (4,)},
    "ChanVeseAttentionUNet": {"widths": (4, 4), "steps": 1},
    "CBAMUNet": {"widths": (4, 4, 4, 4, 4), "mlp": (4,), "scale": 0.75, "imagenet": False},
}
USES_XLA = keras.config.backend() != "torch"  # what `jit_compile="auto"` picks on one GPU
MASKS = np.float32([disc((18, 18), [6 + i, 11 - i], 4) for i in range(4)])[..., None]
IMAGES = np.float32(picture(MASKS))


@pytest.fixture(autouse=True)
def without_onednn(monkeypatch):
    """PyTorch does not use it on a GPU, or on a Mac."""
    if keras.config.backend() == "torch":
        monkeypatch.setattr("torch.backends.mkldnn.enabled", False)


def make(name):
    keras.utils.set_random_seed(0)
    return models.architectures()[name](**TINY[name], channels=1, dtype=Devices(accelerated=True).dtype)


def assert_learns(trainer, targets):
    trainer.jit_compile = USES_XLA
    assert isinstance(trainer.optimizer, keras.optimizers.LossScaleOptimizer)
    trainer.optimizer.initial_scale = 64.0  # or the first steps would go on finding a scale
    losses = trainer.fit(IMAGES, targets, epochs=4, batch_size=len(IMAGES), verbose=0).history["loss"]
    assert trainer.jit_compile == USES_XLA and losses[-1] < losses[0]
    assert all(np.isfinite(weights).all() for weights in trainer.get_weights())


# These two have every kind of layer that the others have.
@pytest.mark.parametrize("name", ["ChanVeseAttentionUNet", "CBAMUNet"])
def test_learns_by_the_recipe(name):
    # A CPU takes minutes over a ResNet's gradients in float16. Its first block stands for the rest.
    frozen = ("stage1_block1", "stage2", "stage3", "stage4")
    trainer = Recipe(epochs=4, freeze=frozen).compiled(make(name), steps_per_epoch=1, pooled=False)
    assert_learns(trainer, (MASKS,) * len(trainer.outputs) if len(trainer.outputs) > 1 else MASKS)


def test_learns_as_it_arrives():
    assert_learns(make("UNet"), MASKS)
