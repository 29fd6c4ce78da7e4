import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from skimage.data import shepp_logan_phantom

import kzoo
from kzoo.batch.run import segment_files
from kzoo.inference.familiarity import novelty_of, summarise
from kzoo.training import Recipe
from tests.helpers import disc, labelled_folder, picture, save


def correlated(rng, count):
    """Features whose roots are Gaussian, and vary mostly along three directions."""
    mixing = np.random.default_rng(1).normal(0, 0.3, (3, 40))
    return (5 + rng.normal(size=(count, 3)) @ mixing + rng.normal(0, 0.1, (count, 40))) ** 2


def test_novelty_is_the_mahalanobis_distance(rng):
    features = correlated(rng, 2000)
    summary, roots = summarise(features, list(map(str, range(2000)))), np.sqrt(features)
    others = (np.sqrt(correlated(rng, 50)) + rng.normal(size=(50, 40)) * rng.uniform(0, 1, (50, 1))) ** 2
    ours = [novelty_of(summary, row[None]) for row in others]
    theirs = [mahalanobis(np.sqrt(row), roots.mean(0), np.linalg.inv(np.cov(roots.T))) for row in others]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


@pytest.mark.parametrize(("count", "most"), [(10, 0.1), (40, 0.05), (400, 0.05)])
def test_few_of_the_same_kind_are_flagged_and_nearly_all_others(count, most, rng):
    summary = summarise(correlated(rng, count), list(map(str, range(count))))
    same = correlated(rng, 300)
    others = (np.sqrt(same) + rng.normal(0, 0.8, 40)) ** 2
    flagged = [np.mean([novelty_of(summary, row[None]) > 1 for row in rows]) for rows in (same, others)]
    assert flagged[0] <= most and flagged[1] >= 0.95


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("familiar")
    folder = labelled_folder(root / "data", [f"image{index}" for index in range(20)])
    options = {"recipe": Recipe(epochs=1, steps_per_epoch=2), "arguments": {"widths": (8, 8)}, "size": 32}
    kzoo.train(folder, root / "model", architecture="UNet", verbose=0, **options)
    return root / "model"


@pytest.fixture
def static(rng):
    return rng.integers(0, 256, (64, 64, 3), np.uint8)


@pytest.mark.backend
def test_a_trained_model_knows_its_kind_of_image_until_its_weights_change(trained, static, tmp_path):
    model = kzoo.from_preset(trained)
    assert model.segment(picture(disc())).unfamiliar is False and model.segment(static).unfamiliar is True
    assert model.segment(np.zeros((64, 64), np.uint8)).unfamiliar is False  # a blank field says nothing
    model.train_on_batch(np.float32([static] * 2), np.float32([disc()] * 2))
    assert model.segment(static).unfamiliar is None
    model.save_to_preset(tmp_path)
    assert kzoo.from_preset(tmp_path).provenance.features is None


def test_unfamiliar_inputs_are_named_and_come_first(trained, static, tmp_path, caplog):
    folder = labelled_folder(tmp_path / "in", ["a", "b", "c"])
    save(folder / "c.png", static)
    summary = segment_files([folder], trained, tmp_path / "out")
    assert summary.unfamiliar == ["c"] and "check these results first: c." in caplog.text
    kzoo.evaluate(folder, trained).save(tmp_path / "scores")
    for table, name in (("out/summary.csv", "image"), ("out/measurements.csv", "image"), ("scores/cases.csv", "case")):
        with (tmp_path / table).open(encoding="utf-8-sig") as file:
            flags = {row[name]: row["unfamiliar"] for row in csv.DictReader(file)}
        assert list(flags.items()) == [("c", "True"), ("a", "False"), ("b", "False")]


def test_a_preset_without_a_summary_cannot_tell(bright, static):
    assert bright.segment(static).unfamiliar is None


def test_a_damaged_summary_is_refused(trained, tmp_path):
    path = shutil.copytree(trained, tmp_path / "copy") / "metadata.json"
    metadata = json.loads(path.read_text())
    metadata["features"]["rows"] = metadata["features"]["rows"][4:]
    path.write_text(json.dumps(metadata))
    with pytest.raises(kzoo.PresetError, match=r"metadata\.json: features"):
        kzoo.from_preset(path.parent)


def test_an_image_shrunk_to_one_object_is_judged_at_its_own_size():
    engine, head = kzoo.load_engine("unet_nuclei"), np.uint8(255 * shepp_logan_phantom()[72:328, 72:328])
    as_one_object, unresized = (engine.segment(head, diameter=diameter).novelty for diameter in (200, 24))
    assert as_one_object == pytest.approx(unresized, rel=0.01)


@pytest.mark.backend
def test_the_summary_is_read_while_another_thread_predicts():
    network, batch = kzoo.from_preset("cv_attention_unet_lgg").network, np.zeros((1, 256, 256, 3), np.uint8)
    network.run(batch)
    with ThreadPoolExecutor(1) as pool:
        runs = [pool.submit(network.run, batch) for _ in range(5)]
        while not runs[-1].done():
            assert network.feature_summary is not None
    assert all(np.isfinite(run.result()[0]).all() for run in runs)
