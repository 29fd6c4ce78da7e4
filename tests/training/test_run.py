import csv
import subprocess
import sys
import time

import keras
import numpy as np
import pytest
import tifffile
from PIL import Image

import kzoo
from kzoo import TrainingError
from kzoo.training import AttentionHistory, Recipe, pacing
from kzoo.training.checkpoint import Checkpoint, saved_settings
from kzoo.training.run import checkpoint_path
from tests.helpers import brightness_model, disc, labelled_folder, picture, python_command, run_kzoo, save

TINY = {"architecture": "AttentionUNet", "arguments": {"widths": (4, 8)}, "size": 32, "verbose": 0}
RECIPE = Recipe(epochs=3, steps_per_epoch=8, batch_size=4, learning_rate=0.02)


class Stop(keras.callbacks.Callback):
    """Ends a run in the middle of its second epoch."""

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 1:
            self.model.get_layer("head").set_weights([w * 0 for w in self.model.get_layer("head").get_weights()])
            raise InterruptedError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("data"), [str(n) for n in range(10)])


@pytest.fixture(scope="module")
def trained(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "model"
    return kzoo.train(folder, out, recipe=RECIPE, **TINY), out


@pytest.mark.backend
def test_learns_and_leaves_the_best_epoch_as_a_preset_with_its_pictures(trained, folder):
    _, out = trained
    history = list(csv.DictReader((out / "training" / "history.csv").read_text("utf-8-sig").splitlines()))
    evaluation = kzoo.evaluate(folder, kzoo.from_preset(out))
    assert (len(evaluation.cases), len(evaluation.left_out)) == (1, 9)
    assert evaluation.mean() == pytest.approx(max(float(row["val_dice"]) for row in history), abs=0.05)
    assert evaluation.mean() > 0.7
    assert all(Image.open(out / "training" / name).width > 300 for name in ("curves.png", "attention.png"))


def test_minutes_fix_the_steps_once_so_that_a_resumed_run_equals_an_unbroken_one(folder, tmp_path, monkeypatch):
    def train(out, seconds_a_step, **options):
        monkeypatch.setattr(pacing, "_time_steps", lambda *given: time_steps(*given) and (0, seconds_a_step))
        return kzoo.train(folder, tmp_path / out, recipe=Recipe(minutes=1000, batch_size=2), **TINY, **options)

    time_steps = pacing._time_steps
    monkeypatch.setattr(pacing, "_MOST_TIMED_STEPS", 4)
    with pytest.raises(InterruptedError):
        train("broken", 2000, callbacks=[Stop()])
    saved = saved_settings(checkpoint_path(tmp_path / "broken"))
    assert (saved["epochs"], saved["steps_per_epoch"]) == (2, 12)  # 53,000 of the 60,000 seconds
    resumed, unbroken = train("broken", 1), train("unbroken", 2100)
    for ours, theirs in zip(resumed.get_weights(), unbroken.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.backend
def test_a_resumed_run_equals_an_unbroken_one(trained, folder, tmp_path, monkeypatch):
    with pytest.raises(InterruptedError):
        kzoo.train(folder, tmp_path, recipe=RECIPE, callbacks=[Stop()], **TINY)
    with pytest.raises(TrainingError, match=r"other settings \(epochs"):
        kzoo.train(folder, tmp_path, recipe=Recipe(epochs=9), **TINY)
    if sys.platform == "linux":  # load the rest in a worker process, as with a GPU
        monkeypatch.setattr("kzoo.training.run.loading_processes", lambda accelerated: 1)
    resumed = kzoo.train(folder, tmp_path, recipe=RECIPE, **TINY)
    for ours, theirs in zip(resumed.get_weights(), trained[0].get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert sorted(np.load(tmp_path / "training" / "attention.npz")) == ["1", "2", "3"]


@pytest.mark.parametrize("edited", range(2))
def test_resuming_notices_an_edited_mask_on_either_side_of_the_split(edited, tmp_path):
    data, recipe = labelled_folder(tmp_path / "data", "01"), Recipe(2, 1, batch_size=1, validation_split=0.5)
    with pytest.raises(InterruptedError):
        kzoo.train(data, tmp_path / "out", recipe=recipe, callbacks=[Stop()], **TINY | {"architecture": "UNet"})
    save(data / f"{edited}_mask.png", disc(radius=3))
    with pytest.raises(TrainingError, match="images or masks"):
        kzoo.train(data, tmp_path / "out", recipe=recipe, **TINY | {"architecture": "UNet"})


def test_the_command_resumes_after_a_kill(folder, bright_preset, tmp_path):
    def command(out):
        return "train", folder, "--preset", bright_preset, "--epochs", 12, "--out", tmp_path / out

    with subprocess.Popen(**python_command("-m", "kzoo", *command("killed"))) as process:
        while process.poll() is None and not checkpoint_path(tmp_path / "killed").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "config.json").exists()
    assert "Resuming after epoch" in run_kzoo(*command("killed")).stderr
    run_kzoo(*command("unbroken"))
    resumed, unbroken = (
        np.loadtxt(tmp_path / out / "training" / "history.csv", delimiter=",", skiprows=1)
        for out in ("killed", "unbroken")
    )
    assert len(resumed) == 12
    np.testing.assert_allclose(resumed, unbroken, atol=1e-4)


def test_the_best_epoch_is_kept_rather_than_the_last(folder, bright_preset, tmp_path):
    class Ruin(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 1:
                self.model.get_layer("head").bias.assign(np.float32([-1000]))

    recipe = Recipe(epochs=2, steps_per_epoch=1, freeze=("down",))
    model = kzoo.train(folder, tmp_path, preset=bright_preset, recipe=recipe, callbacks=[Ruin()], verbose=0)
    assert kzoo.from_preset(tmp_path).segment(picture(disc())).mask.any()
    assert model.get_layer("down0_1").get_weights()[0].sum() == 1 and model.get_layer("down0_1").trainable


@pytest.mark.parametrize(("held_out", "kept"), [(1, 4), (4, 4), (20, 3), (100, 1)])
def test_an_early_epoch_must_lead_by_more_than_its_few_cases_can_swing(held_out, kept, tmp_path):
    checkpoint = Checkpoint(tmp_path / "unused", brightness_model(), {}, held_out, writes=False)
    for epoch, score in enumerate((0.9, 0.7, 0.88, 0.8, 0.6)):
        checkpoint.on_epoch_end(epoch, {"loss": 1, "val_dice": score})
    assert checkpoint.best_epoch["epoch"] == kept


def test_a_finished_model_is_not_replaced(trained, folder):
    with pytest.raises(TrainingError, match="already holds a model"):
        kzoo.train(folder, trained[1], recipe=RECIPE, **TINY)


def test_nan_stops_the_run_clearly(folder, bright_preset, tmp_path):
    with pytest.raises(TrainingError, match="NaN in epoch 1"):
        kzoo.train(folder, tmp_path, preset=bright_preset, recipe=Recipe(learning_rate=1e30), verbose=0)
    assert not (tmp_path / "config.json").exists()


def test_the_command_swaps_the_head_and_records_how_it_trained(bright_preset, tmp_path):
    for name in "abcde":
        save(tmp_path / "data" / "masks" / f"{name}.png", np.uint8(disc((90, 70))) * 7 + disc((90, 70), radius=5))
        (tmp_path / "data" / "images").mkdir(exist_ok=True)
        tifffile.imwrite(
            tmp_path / "data" / "images" / f"{name}.tif", picture(disc((90, 70))) * np.uint16(9) + ord(name)
        )
    options = ["--epochs", 1, "--tiled", "--size", 32, "--labels", "rim=7", "--labels", "core=8"]
    options += ["--validation-split", 0.2]
    finished = run_kzoo("train", "data", "--preset", bright_preset, *options, cwd=tmp_path)
    assert finished.returncode == 0 and "no patients were found" in finished.stderr, finished.stderr
    assert finished.stderr.startswith("Read 5 pairs"), finished.stderr  # and not TensorFlow's log
    model = kzoo.from_preset(tmp_path / "data_model")
    assert (model.num_classes, model.spec.classes, model.spec.labels) == (3, ("rim", "core"), ((7,), (8,)))
    assert model.spec.tiled and model.spec.scaling == "auto"
    assert [row["class"] for row in kzoo.evaluate(tmp_path / "data", model).cases] == ["rim", "core"]


def test_attention_history_works_in_a_plain_fit(trained, tmp_path):
    model, image = kzoo.from_preset(trained[1]), np.dstack([picture(disc())] * 3)
    callback = AttentionHistory(image, tmp_path / "attention.png")
    model.fit(np.float32([image] * 2), np.float32([disc()] * 2), epochs=2, callbacks=[callback], verbose=0)
    assert (tmp_path / "attention.png").exists() and not np.array_equal(callback.maps[1], callback.maps[2])


def test_float16_training_scales_its_loss():
    model = kzoo.models.AttentionUNet(widths=(4, 8), dtype="mixed_float16")
    trainer, masks = RECIPE.compiled(model, 1, pooled=False), np.float32([disc((8, 8), radius=2)] * 2)[..., None]
    assert all(isinstance(m.optimizer, keras.optimizers.LossScaleOptimizer) for m in (model, trainer))
    assert np.isfinite(trainer.train_on_batch(np.repeat(200 * masks, 3, -1), (masks, masks))).all()


@pytest.mark.backend
def test_normalisation_keeps_its_statistics_after_the_live_share_and_still_learns(folder, tmp_path):
    norms = []

    class Watch(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            norm = self.model.get_layer("up0_1").norm
            norms.append((norm.moving_mean.numpy().copy(), norm.gamma.numpy().copy()))

    recipe = Recipe(epochs=3, steps_per_epoch=2, batch_size=2, live_share=0.5, validation_split=0)
    model = kzoo.train(folder, tmp_path, recipe=recipe, callbacks=[Watch()], **TINY | {"architecture": "UNet"})
    means, gains = zip(*norms, strict=True)
    assert (means[0] != means[1]).all() and (means[1] == means[2]).all() and (gains[1] != gains[2]).all()
    assert model.get_layer("up0_1").follows_batches
