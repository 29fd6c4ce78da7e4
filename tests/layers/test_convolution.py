import keras
import numpy as np
import pytest

from kzoo.layers.convolution import ConvNorm

pytestmark = pytest.mark.backend


@pytest.mark.skipif(keras.config.backend() != "torch", reason="oneDNN is optional only in PyTorch")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("filters", [1, 2])
@pytest.mark.parametrize("strides", [1, 2])
@pytest.mark.parametrize("training", [False, True])
def test_gradients_are_the_same_without_onednn(channels, filters, strides, training, rng, monkeypatch):
    layer, maps = ConvNorm(filters, strides=strides), np.float32(rng.normal(size=(2, 6, 6, channels)))
    gradients = []
    for enabled in (True, False):
        monkeypatch.setattr("torch.backends.mkldnn.enabled", enabled)
        layer.zero_grad()
        layer(maps, training=training).sum().backward()
        gradients.append(layer.kernel.value.grad.numpy().copy())
    np.testing.assert_allclose(*gradients, atol=1e-3)
