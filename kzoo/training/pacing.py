"""Turns a run's minutes into a number of steps. The schedule is then fixed, so a resumed run equals an unbroken one."""

import json
import os
import time
from dataclasses import replace
from typing import Any

import keras

from kzoo.core.cache import cache_folder, cache_key, read_sealed, write_sealed
from kzoo.data.batches import TrainingBatches, ValidationBatches
from kzoo.data.prefetching import usable_cores
from kzoo.engine.compiled_graph import low_precisions
from kzoo.models import Segmenter
from kzoo.training.feeding import feed
from kzoo.training.recipe import USUAL_EPOCHS, Recipe
from kzoo.training.statistics import follow_batches

_TIMED_SECONDS, _MOST_TIMED_STEPS = 3.0, 40
_FORWARD_SHARE = 0.35  # of a training step's time
_LIVE_COST = 0.35  # by which a step is slower while batch normalisation follows the batches
_MOST_VALIDATION = 0.1  # of the run
_SPARE = 0.12  # of the run, for checkpoints and saving, and because a short timing runs fast
_SAME = 0.15  # by which a timing may differ from the last and still give the same steps


def fastest_dtype() -> str:
    """The dtype policy in which this CPU trains fastest. Only TensorFlow's oneDNN kernels are known to gain."""
    uses_onednn = keras.config.backend() == "tensorflow" and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    return "mixed_bfloat16" if uses_onednn and "bfloat16" in low_precisions() else "float32"


def paced(
    recipe: Recipe,
    model: Segmenter,
    trainer: keras.Model,
    batches: TrainingBatches,
    started: float,
    settings: dict[str, Any],
) -> Recipe:
    """The recipe with as many steps as fit into its minutes, from `time.monotonic()` at the run's start.

    Args:
        trainer: Is timed for a few steps, and keeps its weights. Its optimiser is spent.
        settings: With the same ones and a like speed, this machine gives the same steps again.
    """
    live = recipe.live_epochs / USUAL_EPOCHS
    follow_batches(model, live == 1)
    first, step = _time_steps(trainer, batches)
    follow_batches(model, True)
    # The first step traces or compiles, which the real run does again for training, validation and saving.
    traces = 2
    if live < 1:
        traces, step = 3, step * (1 + live * _LIVE_COST)
    left = (1 - _SPARE) * 60 * (recipe.minutes or 0) - (time.monotonic() - started) - traces * first
    larger = (batches.data.spec.size / batches.spec.size) ** 2
    validation = ValidationBatches(batches.data, batches.batch_size).per_epoch * larger * _FORWARD_SHARE * step
    epochs = int(min(max(_MOST_VALIDATION * left / max(validation, step), 1), USUAL_EPOCHS))
    steps = max(round((left / epochs - validation) / step), 1)

    key = cache_key(settings, keras.config.backend(), usable_cores())
    path = cache_folder() / "paces" / key
    before = json.loads(read_sealed(path, key) or "[0, 0]")
    if abs(before[0] * before[1] / (epochs * steps) - 1) < _SAME:
        epochs, steps = before
    write_sealed(path, key, json.dumps([epochs, steps]).encode())
    return replace(recipe, epochs=epochs, steps_per_epoch=steps, minutes=None)


def _time_steps(trainer: keras.Model, batches: TrainingBatches) -> tuple[float, float]:
    """The seconds of the first step, and of a usual one with its loading."""
    weights, ends = trainer.get_weights(), [time.monotonic()]
    with feed(batches.at, range(_MOST_TIMED_STEPS), len(trainer.outputs)) as loaded:
        for index in range(_MOST_TIMED_STEPS):
            trainer.train_on_batch(*loaded[index])
            ends.append(time.monotonic())
            if index > 3 and ends[-1] - ends[2] > _TIMED_SECONDS:
                break
    trainer.set_weights(weights)
    return ends[1] - ends[0], (ends[-1] - ends[2]) / (len(ends) - 3)
