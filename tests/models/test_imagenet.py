import keras
import numpy as np
import pytest

from kzoo import PresetError
from kzoo.models import CBAMUNet

STAGES = ["stem", *(f"stage{stage}_block1_relu" for stage in range(1, 5))]
# What timm's own resnet18.a1_in1k gives: each stage's mean, and its largest value at row 1, column 2.
FROM_TIMM = [[1.68697, 5.74135], [2.82991, 10.4726], [1.31094, 6.05628], [1.02664, 7.0597], [0.09002, 4.07739]]


def test_the_encoder_gives_timms_features():
    try:
        model = CBAMUNet()
    except PresetError as error:
        pytest.skip(f"the ImageNet weights cannot be downloaded: {error}")
    encoder = keras.Model(model.input, [model.get_layer(name).output for name in STAGES])
    features = encoder.predict_on_batch(np.random.default_rng(0).uniform(0, 255, (1, 65, 80, 3)).astype("float32"))
    np.testing.assert_allclose([(maps.mean(), maps[0, 1, 2].max()) for maps in features], FROM_TIMM, atol=2e-4)
    grey = CBAMUNet(channels=1).get_layer("stem").get_weights()[0]
    np.testing.assert_allclose(grey, model.get_layer("stem").get_weights()[0].sum(2, keepdims=True), atol=1e-6)
