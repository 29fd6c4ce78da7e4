"""One suite that every architecture passes."""

import keras
import numpy as np
import pytest

import kzoo
from kzoo import models
from tests.helpers import disc, picture, run_python

pytestmark = pytest.mark.backend

SMALL = {
    "UNet": {"widths": (4, 8), "stem_stride": 1},
    "AttentionUNet": {"widths": (4, 8, 8)},
    "ChanVeseAttentionUNet": {"widths": (4, 8, 8), "steps": 2},
    "SlimUNet": {"widths": (4, 4, 4, 4, 4), "imagenet": False},
    "CBAMUNet": {"widths": (4, 4, 4, 4, 4), "mlp": (8,), "scale": 0.75, "imagenet": False},
}
every_model = pytest.mark.parametrize("name", models.architectures())


def make(name, **options):
    keras.utils.set_random_seed(0)
    return models.architectures()[name](**SMALL[name] | options)


def images(*shape):
    return np.float32(np.random.default_rng(0).uniform(0, 255, shape))


@every_model
def test_takes_any_channels_classes_and_odd_sizes(name):
    model = make(name, channels=5, num_classes=3)
    for size in ((33, 47), (1, 1)):
        probabilities = model.predict_on_batch(images(2, *size, 5))
        assert probabilities.shape == (2, *size, 3) and probabilities.dtype == np.float32
        np.testing.assert_allclose(probabilities.sum(-1), 1, atol=1e-5)


@every_model
def test_with_gates_gives_the_logits_and_maps_in_float32_under_mixed_precision(name):
    model, batch = make(name, dtype="mixed_float16"), images(2, 18, 21, 3)
    logits, *maps = keras.tree.flatten(model.with_gates().predict_on_batch(batch))
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), model.predict_on_batch(batch), atol=2e-3)
    assert len(maps) == len(model.gate_names) and all(0 <= m.min() <= m.max() <= 1 for m in maps)
    assert {output.dtype for output in (logits, *maps)} == {np.dtype("float32")}
    assert keras.config.dtype_policy().name == "float32"


@every_model
def test_arrives_compiled_and_learns(name):
    if name in ("CBAMUNet", "SlimUNet") and keras.config.backend() == "jax":
        pytest.skip("JAX takes minutes to train a ResNet on a CPU")
    masks = np.stack([disc((32, 32), [10 + i, 20 - i], 7) for i in range(4)])
    batch, model = np.float32(picture(masks))[..., None], make(name, channels=1)
    losses = model.fit(batch, masks * np.uint8(255), epochs=6, batch_size=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_all_reload_in_a_fresh_process_as_keras_files_and_presets(tmp_path):
    for name in SMALL:
        model = make(name, spec=kzoo.ImageSpec(size=32, classes=("thing",)))
        model.layers[3].trainable = False
        model.save(tmp_path / f"{name}.keras")
        model.save_to_preset(tmp_path / name)
        np.savez(tmp_path / name, batch := images(2, 17, 20, 3), model.predict_on_batch(batch))
    code = """
import sys, pathlib, warnings, keras, numpy as np, kzoo, kzoo.models
warnings.filterwarnings("error", "Skipping variable loading")
for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
    batch, expected = np.load(path.with_suffix(".npz")).values()
    saved, preset = keras.saving.load_model(path), kzoo.from_preset(path.with_suffix(""))
    np.testing.assert_allclose(saved.predict_on_batch(batch), expected, atol=1e-6)
    assert all(np.array_equal(a, b) for a, b in zip(saved.get_weights(), preset.get_weights(), strict=True))
    assert saved.spec == preset.spec and saved.spec.classes == ("thing",) and not saved.layers[3].trainable
    print(type(saved).__name__)
"""
    assert sorted(run_python(code, tmp_path, HF_HUB_OFFLINE="1").split()) == sorted(SMALL)


def test_ablations_remove_the_attention_and_the_mlp():
    model = make("CBAMUNet", attention=False, mlp=())
    assert not model.gate_names and [name for name in model.named_weights() if "head" in name] == [
        "head/classes/kernel",
        "head/classes/bias",
    ]
    assert model.predict_on_batch(images(2, 9, 9, 3)).shape == (2, 9, 9, 1)


def test_errors_name_the_argument_and_its_value():
    with pytest.raises(ValueError, match="num_classes=0"):
        models.UNet(num_classes=0)
    with pytest.raises(ValueError, match="must name 1 channels"):
        models.UNet(widths=(2,), channels=1, spec=kzoo.ImageSpec())
