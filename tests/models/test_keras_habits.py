"""What Keras users do with any model."""

import json

import keras
import numpy as np
import pytest

import kzoo
from kzoo import InputError, PresetError, models
from kzoo.training import Recipe
from tests.helpers import brightness_model, disc, labelled_folder, picture

pytestmark = pytest.mark.backend
MASKS = np.uint8([disc((16, 16), radius=radius) for radius in (3, 5)])
IMAGES = np.float32(np.random.default_rng(0).uniform(0, 255, (2, 16, 16, 3)))


@keras.saving.register_keras_serializable("tests")
class Deep(models.UNet):
    def __init__(self, depth: int = 2, **kwargs):
        super().__init__(widths=(4,) * depth, **kwargs)


@keras.saving.register_keras_serializable("tests")
class Shallow(models.Segmenter):
    def __init__(self, width=4, **kwargs):
        def build_graph(image, outputs):
            features = keras.layers.Conv2D(width, 3, padding="same")(image)
            return models.Graph(keras.layers.Conv2D(outputs, 1, name="head")(features))

        super().__init__(build_graph, **kwargs)


def backbone(middle=None):
    halve = [keras.layers.Conv2D(width, 3, 2, "same", activation="relu") for width in (4, 6)]
    return keras.Sequential([keras.Input((None, None, 3)), halve[0], middle or keras.layers.Dropout(0.1), halve[1]])


def first_loss(**options):
    return brightness_model().fit(IMAGES, MASKS, shuffle=False, verbose=0, **options).history["loss"][0]


def test_class_weight_is_a_sample_weight_for_each_pixel():
    by_class = first_loss(class_weight={0: 0.5, 1: 4})
    assert by_class == pytest.approx(first_loss(sample_weight=np.where(MASKS, 4, 0.5)), rel=1e-5)
    assert by_class != pytest.approx(first_loss(), rel=0.01)
    with pytest.raises(InputError, match="class_weight"):
        first_loss(class_weight={255: 2})


def test_pixels_without_weight_do_not_count():
    guess, weights = np.float32(IMAGES[..., :1] / 255), np.zeros(MASKS.shape, "float32")
    weights[:, :8] = 1
    changed = np.where(weights, MASKS, 1 - MASKS)
    for measure in (kzoo.losses.DiceCrossEntropy, kzoo.metrics.Dice):
        assert float(measure()(MASKS, guess, weights)) == pytest.approx(float(measure()(changed, guess, weights)))
        assert float(measure()(MASKS, guess, 1 + 0 * weights)) == pytest.approx(float(measure()(MASKS, guess)))


def test_a_clone_has_the_same_layers_and_its_own_weights():
    model = models.ChanVeseAttentionUNet(widths=(2, 4), steps=1)
    clone = keras.models.clone_model(model)
    assert not np.allclose(clone.predict_on_batch(IMAGES), model.predict_on_batch(IMAGES))
    clone.set_weights(model.get_weights())
    np.testing.assert_allclose(clone.predict_on_batch(IMAGES), model.predict_on_batch(IMAGES), atol=1e-6)


def test_the_encoder_can_be_frozen_and_thawed_between_fits():
    model = models.UNet(widths=(2, 4))
    for trainable in (True, False, True):
        model.encoder.trainable = trainable
        encoder, head = model.encoder.get_weights(), model.get_layer("head").get_weights()
        model.fit(IMAGES, MASKS, verbose=0)
        assert all(map(np.array_equal, encoder, model.encoder.get_weights())) != trainable
        assert not np.array_equal(head[0], model.get_layer("head").get_weights()[0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Deep(3),
        lambda: Shallow(width=5),
        lambda: models.CBAMUNet(widths=(2,) * 5, mlp=(), attention=False, encoder="plain"),
        lambda: models.ChanVeseAttentionUNet(widths=(2, 2), steps=1, encoder="resnet18", imagenet=False),
        lambda: models.AttentionUNet(encoder=backbone()),
        lambda: models.CBAMUNet(widths=(4,) * 5, encoder=backbone()),
    ],
)
def test_other_architectures_and_encoders_come_back_from_presets_and_keras_files(make, tmp_path):
    model, images = make(), IMAGES[:, :15, :13]
    model.save_to_preset(tmp_path / "preset")
    model.save(tmp_path / "model.keras")
    expected = model.predict_on_batch(images)
    assert expected.shape == (2, 15, 13, 1)
    for loaded in (kzoo.from_preset(tmp_path / "preset"), keras.saving.load_model(tmp_path / "model.keras")):
        assert type(loaded) is type(model)
        np.testing.assert_allclose(loaded.predict_on_batch(images), expected, atol=1e-6)


def test_a_registered_subclass_trains_and_is_evaluated(tmp_path):
    recipe = Recipe(epochs=1, steps_per_epoch=40, batch_size=2, learning_rate=0.1, augment=False, validation_split=0)
    data = labelled_folder(tmp_path / "data", "abcd")
    kzoo.train(data, tmp_path / "out", architecture="Shallow", size=32, recipe=recipe, verbose=0)
    assert kzoo.evaluate(data, tmp_path / "out", include_trained=True).mean() > 0.9
    assert kzoo.from_preset(tmp_path / "out", num_classes=3).output.shape[-1] == 3


def test_each_architecture_checks_its_own_arguments():
    with pytest.raises(ValueError, match="depth=many"):
        Deep("many")


@pytest.mark.filterwarnings("ignore:The object being serialized includes a `lambda`")
def test_an_encoder_that_would_run_code_is_neither_saved_nor_loaded(tmp_path):
    with pytest.raises(PresetError, match="Lambda"):
        models.UNet(encoder=backbone(keras.layers.Lambda(lambda maps: maps))).save_to_preset(tmp_path)
    models.UNet(encoder=backbone()).save_to_preset(tmp_path)
    config = (tmp_path / "config.json").read_text()
    for change in ({"class_name": "TFSMLayer"}, {"module": "os", "class_name": "system"}, {"registered_name": "x"}):
        changed = json.loads(config)
        changed["backbone"]["config"]["layers"][2].update(change)
        (tmp_path / "config.json").write_text(json.dumps(changed))
        with pytest.raises(PresetError, match="cannot hold"):
            kzoo.from_preset(tmp_path)


def thresholding(shape, softmax=False):
    """A plain Keras model that outlines whatever is brighter than mid-grey."""
    head = keras.layers.Conv2D(1 + softmax, 1, activation="softmax" if softmax else "sigmoid")
    model = keras.Sequential([keras.Input(shape), head])
    signs = np.float32([-1, 1] if softmax else [1])
    head.set_weights([np.ones(head.kernel.shape) * signs / shape[-1] / 20, -125 * signs / 20])
    return model


@pytest.mark.parametrize(("shape", "softmax"), [((None, None, 3), False), ((48, 80, 1), True)])
def test_any_keras_model_and_its_file_segment_and_are_scored(shape, softmax, tmp_path):
    model, data = thresholding(shape, softmax), labelled_folder(tmp_path / "data", "ab")
    model.save(tmp_path / "model.keras")
    assert kzoo.evaluate(data, model).mean() == kzoo.evaluate(data, tmp_path / "model.keras").mean() > 0.97
    assert kzoo.segment(picture(disc()), model).measure()[0]["area"] == pytest.approx(disc().sum(), rel=0.03)


def test_a_model_of_logits_is_refused():
    with pytest.raises(InputError, match="sigmoid or a softmax"):
        kzoo.segment(picture(disc()), keras.Sequential([keras.Input((None, None, 1)), keras.layers.Identity()]))
