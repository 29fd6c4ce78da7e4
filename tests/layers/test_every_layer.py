"""One checker that every layer passes."""

import keras
import numpy as np
import pytest
from keras import ops

from kzoo import layers
from tests.helpers import run_python
from tests.layers.support import assert_gradient_matches_differences, gradient, numpy

pytestmark = pytest.mark.backend

# The arguments, each input's channels, and the output's.
CASES = {
    "ChannelAttention": ({"reduction": 2}, [8], 8),
    "SpatialAttention": ({"kernel_size": 3}, [8], 8),
    "CBAM": ({"reduction": 2, "kernel_size": 5}, [8], 8),
    "PixelMLP": ({"num_classes": 3, "hidden": (5, 4)}, [8], 3),
    "AttentionGate": ({"filters": 3}, [8, 6], 8),
    "DistanceTransform": ({"signed": True, "radius": 2, "softness": 0.5}, [2], 2),
    "ChanVese": ({"steps": 3, "nu": 0.1, "eta": 0.01, "soft_regions": True, "rescale": False}, [2], 1),
    "ChanVeseAttentionGate": ({"steps": 2, "mu": 0.2}, [8, 6, 3], 8),
}
every_layer = pytest.mark.parametrize("name", CASES)


def make(name, **options):
    keras.utils.set_random_seed(0)
    return getattr(layers, name)(**CASES[name][0], **options)


def inputs_for(name, size=(9, 7)):
    rng = np.random.default_rng(0)
    return unwrap([rng.uniform(0.05, 0.95, (2, *size, width)).astype("float32") for width in CASES[name][1]])


def unwrap(items):
    return items if len(items) > 1 else items[0]


def as_model(name, **options):
    inputs = unwrap([keras.Input((None, None, width)) for width in CASES[name][1]])
    return keras.Model(inputs, make(name, **options)(inputs))


def test_every_public_layer_is_checked():
    assert sorted(CASES) == sorted(layers.__all__)


@every_layer
def test_takes_any_size(name):
    model = as_model(name)
    assert model.output.shape == (None, None, None, CASES[name][2])
    for size in ((9, 7), (1, 1), (2, 33)):
        output = model.predict_on_batch(inputs_for(name, size))
        assert output.shape == (2, *size, CASES[name][2]) and np.isfinite(output).all()


@every_layer
def test_config_holds_every_argument(name):
    config = make(name).get_config()
    assert {key: config[key] for key in CASES[name][0]} == CASES[name][0]
    assert getattr(layers, name).from_config(config).get_config() == config


@every_layer
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_agrees_with_float32(name, policy):
    exact, mixed = as_model(name), as_model(name, dtype=policy)
    mixed.set_weights(exact.get_weights())
    output = mixed(inputs_for(name))
    assert keras.backend.standardize_dtype(output.dtype) == mixed.output.dtype
    np.testing.assert_allclose(numpy(ops.cast(output, "float32")), numpy(exact(inputs_for(name))), atol=0.06)


@every_layer
def test_gradients_match_finite_differences(name, rng):
    layer, (first, *others) = make(name), keras.tree.flatten(inputs_for(name))
    weights = np.float32(rng.random(numpy(layer(inputs_for(name))).shape))

    def total(values):
        return ops.sum(layer(unwrap([ops.convert_to_tensor(x) for x in (values, *others)])) * ops.array(weights))

    assert_gradient_matches_differences(total, first, rng)


@every_layer
def test_gradients_are_finite_for_empty_full_and_one_pixel_inputs(name):
    layer, (first, *others) = make(name), keras.tree.flatten(inputs_for(name, (4, 4)))
    layer(inputs_for(name, (4, 4)))
    masks = np.zeros((3, *first.shape[1:]))
    masks[1], masks[2, 1, 1] = 1, 1
    others = [ops.convert_to_tensor(np.resize(other, (3, *other.shape[1:]))) for other in others]
    assert np.isfinite(gradient(lambda values: ops.sum(layer(unwrap([values, *others]))), masks)).all()


def test_all_reload_in_a_fresh_process(tmp_path):
    for name in CASES:
        model = as_model(name)
        model.save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / name, *keras.tree.flatten(inputs_for(name)), numpy(model(inputs_for(name))))
    code = """
import sys, pathlib, keras, numpy as np, kzoo.layers
for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
    *inputs, expected = np.load(path.with_suffix(".npz")).values()
    output = keras.saving.load_model(path).predict_on_batch(inputs if len(inputs) > 1 else inputs[0])
    np.testing.assert_allclose(output, expected, atol=1e-4)
    print(path.stem)
"""
    assert sorted(run_python(code, tmp_path).split()) == sorted(CASES)


def test_errors_name_the_argument_and_its_value():
    with pytest.raises(ValueError, match="steps=0"):
        layers.ChanVese(steps=0)
