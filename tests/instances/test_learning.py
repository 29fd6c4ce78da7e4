from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logit

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.data.samples import load_folder
from kzoo.instances.heads import DEPTH, INSIDE
from kzoo.instances.targets import encode_targets
from kzoo.training import Recipe
from kzoo.training.finishing import best_least_score
from tests.helpers import save
from tests.instances.support import crowd, ideal_heads

SPEC = ImageSpec(task="instances", tiled=True, size=64)


def shaded(labels):
    """Each object is brightest in its middle."""
    return np.uint8(40 * (labels > 0) + 200 * encode_targets(labels)[..., DEPTH])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for seed in range(3):
        labels = crowd(180, 24, 20, seed)
        save(folder / f"{seed}.png", shaded(labels))
        save(folder / f"{seed}_masks.png", np.uint16(labels))
    return folder


def test_many_numbered_objects_need_no_option(folder):
    dataset = kzoo.data.from_folder(folder, 2)
    assert dataset.spec.task == "instances" and dataset.element_spec[1].shape[-1] == 5
    with pytest.raises(InputError, match="instances task"):
        kzoo.models.UNet(widths=(2,)).fit(dataset)


def test_train_learns_to_count(folder, tmp_path):
    augment = kzoo.data.Augmentation.none(flip=0.5)
    recipe = Recipe(1, 400, batch_size=2, learning_rate=0.01, augment=augment, validation_split=0)
    arguments = {"widths": (8, 12, 16)}
    kzoo.train(folder, tmp_path, architecture="UNet", arguments=arguments, size=64, recipe=recipe, verbose=0)
    assert kzoo.evaluate(folder, tmp_path, include_trained=True, engine="keras").mean("ap50") > 0.7


@pytest.mark.parametrize(("true", "false", "expected"), [(0.62, 0.0, 0.5), (0.78, 0.67, 0.7)])
def test_the_least_score_keeps_the_true_objects_and_drops_the_false(true, false, expected, tmp_path):
    labels = np.zeros((64, 64), np.uint8)
    labels[4:28, 4:28], labels[36:60, 36:60] = 1, 2
    heads = ideal_heads(labels)
    heads[labels == 1, INSIDE], heads[labels == 2, INSIDE] = logit(true), logit(false or 0.01)
    save(tmp_path / "a.png", labels)
    save(tmp_path / "a_mask.png", labels % 2)
    data = load_folder(kzoo.data.find_pairs(tmp_path), SPEC.replace(size=64))
    network = SimpleNamespace(spec=data.spec, stride=1, run=lambda batch: [heads[None]])
    assert best_least_score(network, data.train) == expected


@pytest.mark.backend
def test_fit_takes_arrays_of_label_images():
    labels = np.stack([crowd(64, 24, 3, seed) for seed in range(2)])
    images = np.float32([shaded(one) for one in labels])[..., None]
    model = kzoo.models.UNet(widths=(4, 4), channels=1, spec=SPEC.replace(channels=["grey"]))
    history = model.fit(images, labels, validation_data=(images, labels), epochs=5, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] and "val_dice" in history
