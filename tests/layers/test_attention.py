import numpy as np
import pytest
from scipy import ndimage, special

from kzoo import layers
from tests.layers.support import numpy

pytestmark = pytest.mark.backend


def test_channel_attention_is_equations_1_and_2(rng):
    features, layer = np.float32(rng.normal(size=(2, 5, 6, 8))), layers.ChannelAttention()
    output = numpy(layer(features))
    squeeze, _, excite, _ = layer.get_weights()
    logits = sum(np.maximum(pool @ squeeze, 0) @ excite for pool in (features.mean((1, 2)), features.max((1, 2))))
    np.testing.assert_allclose(output, features * special.expit(logits)[:, None, None], atol=1e-5)


def test_spatial_attention_is_equations_3_and_4(rng):
    features, layer = np.float32(rng.normal(size=(9, 8, 4))), layers.SpatialAttention()
    output, kernel = numpy(layer(features[None]))[0], layer.get_weights()[0]
    pools = (features.mean(-1), features.max(-1))
    logits = sum(ndimage.correlate(pool, kernel[..., i, 0], mode="constant") for i, pool in enumerate(pools))
    np.testing.assert_allclose(output, features * special.expit(logits)[..., None], atol=1e-5)


def test_one_class_mlp_is_a_two_way_softmax(rng):
    features, one, two = np.float32(rng.normal(size=(1, 4, 4, 6))), layers.PixelMLP(1), layers.PixelMLP(2)
    pair, _ = numpy(two(features)), one(features)
    one.set_weights(two.get_weights())
    np.testing.assert_allclose(special.expit(numpy(one(features))), special.softmax(pair, -1)[..., 1:], atol=1e-5)


@pytest.mark.parametrize(("gate", "count"), [(layers.AttentionGate, 2), (layers.ChanVeseAttentionGate, 3)])
def test_gates_multiply_the_skip_by_their_map_whatever_the_other_sizes(gate, count, rng):
    inputs = [np.float32(rng.random(shape)) for shape in ((1, 9, 7, 4), (1, 5, 4, 6), (1, 18, 14, 3))][:count]
    layer = gate()
    gated = numpy(layer(inputs))
    weights = gated[..., :1] / inputs[0][..., :1]
    assert weights.min() > 0 and weights.max() < 1 and np.ptp(weights) > 0
    np.testing.assert_allclose(gated, inputs[0] * weights, atol=1e-6)


def test_the_chan_vese_gate_moves_alphas_signed_distance_over_gamma(rng):
    skip, below, image = (np.float32(rng.normal(size=(1, 9, 7, width))) for width in (4, 6, 3))
    gate = layers.ChanVeseAttentionGate(steps=4, mu=0.2, nu=0.5, fit=8.0, radius=2)
    gate([skip, below, image])
    gate.set_weights([rng.normal(size=weights.shape) for weights in gate.get_weights()])

    alpha = special.expit(numpy(gate.alpha.logits([skip, below])))
    kernel = np.exp(-np.hypot(*np.mgrid[-2:3, -2:3]))[None, ..., None]
    inside, outside = (np.log(ndimage.convolve(part, kernel, mode="constant") + 1e-6) for part in (alpha, 1 - alpha))
    start = np.float32(inside - outside)
    gamma = special.expit(numpy(gate.gamma(numpy(gate.project(skip)) + special.expit(image))))
    chan_vese = layers.ChanVese(4, 0.2, 0.5, 8.0, 8.0, dt=1.0, eta=1e-2, soft_regions=True, rescale=False)
    expected = special.expit(numpy(chan_vese(gamma, start)))

    assert np.abs(expected - special.expit(start)).max() > 0.1  # so a gate that skips the steps fails
    np.testing.assert_allclose(numpy(gate([skip, below, image])), skip * expected, atol=2e-3)
