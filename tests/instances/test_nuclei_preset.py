"""The shipped weights, on drawn fields."""

import cv2
import numpy as np
import pytest

import kzoo
from kzoo.hub.catalogue import BUILT_IN, describe
from kzoo.instances.heads import DEPTH
from kzoo.instances.targets import encode_targets
from kzoo.objectives.scores import score_instances
from tests.instances.support import crowd


@pytest.fixture(scope="module")
def engine():
    return kzoo.load_engine("unet_nuclei")


def fluorescent(labels, diameter):
    """Domed nuclei on a camera's offset, with its noise."""
    glow = (labels > 0) * 500 + 700 * np.sqrt(encode_targets(labels)[..., DEPTH])
    blurred = cv2.GaussianBlur(glow, (0, 0), diameter / 30)
    return np.uint16(blurred + np.random.default_rng(0).normal(300, 25, labels.shape))


@pytest.mark.parametrize("diameter", [8, 24, 120])
def test_touching_nuclei_of_any_size_need_no_option(diameter, engine):
    labels = crowd(7 * diameter, diameter, 16)
    assert score_instances(engine.segment(fluorescent(labels, diameter)).instances, labels)["ap50"] > 0.8


def test_an_empty_field_has_no_nuclei_and_a_sparse_one_has_three(engine, rng):
    for blank in (np.zeros((300, 400)), rng.normal(300, 25, (300, 400)), np.uint8(rng.normal(220, 5, (300, 400, 3)))):
        assert not engine.segment(blank).objects.count
    assert engine.segment(fluorescent(crowd(700, 20, 3), 20)).objects.count == 3


@pytest.mark.backend
def test_every_backend_finds_the_same_nuclei():
    labels = crowd(160, 24, 12)
    result = kzoo.from_preset("unet_nuclei").segment(fluorescent(labels, 24), diameter=24)
    assert score_instances(result.instances, labels)["ap50"] == 1


def test_the_he_preset_counts_stained_nuclei():
    labels = crowd(200, 24, 14)
    density = fluorescent(labels, 24)[..., None] / 1000 - 0.3
    section = 255 * np.exp(-density * (0.65, 0.70, 0.29) - 0.3 * np.array((0.07, 0.99, 0.11)))
    found = kzoo.from_preset("unet_nuclei_he").segment(np.uint8(section.clip(0, 255))).instances
    assert score_instances(found, labels)["ap50"] > 0.8


@pytest.mark.parametrize("name", ["unet_nuclei", "unet_nuclei_he"])
def test_it_is_small(name):
    assert sum(path.stat().st_size for path in (BUILT_IN / name).iterdir()) < 8e6


def test_it_reproduces_its_stated_score_and_knows_its_training_images(engine, shared_data):
    data = shared_data / "objects" / "dsb2018"
    stated = describe("unet_nuclei")[1].scores[0].value
    assert kzoo.evaluate(data / "test", engine).mean("ap50") == pytest.approx(stated, abs=0.008)  # in int8
    with pytest.raises(kzoo.InputError, match="trained on every one"):
        kzoo.evaluate(data / "train", engine)
