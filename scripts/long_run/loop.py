"""Trains with Muon, keeps a running average of the weights, and saves both as it goes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file, save

from kzoo.core.atomic import write_bytes
from kzoo.models import Segmenter
from long_run.muon import KernelMuon
from long_run.progress import Progress

Predict = Callable[[np.ndarray], np.ndarray]  # from a batch of images to its logits
_WARM_UP, _SAVE_EVERY, _VALIDATIONS = 200, 250, 6
_AVERAGE_EVERY, _AVERAGE_RATE = 10, 0.02  # the average remembers about 500 steps


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a run learns.

    Attributes:
        live_steps: Batch normalisation is fixed after these. A step is then a third faster, and sees what
            inference will see.
    """

    steps: int
    live_steps: int
    peak_rate: float

    def rate(self, step: int) -> float:
        """Rises, holds, and falls to zero over the last four fifths."""
        return self.peak_rate * min((step + 1) / _WARM_UP, 1, (1 - step / self.steps) / 0.8)

    def validates_after(self, step: int) -> bool:
        """Whether the averaged weights are scored after this step."""
        return step * _VALIDATIONS % self.steps < _VALIDATIONS


def load_run(model: Segmenter, folder: Path) -> None:
    """Gives the model a run's averaged weights."""
    weights = load_file(folder / "weights.safetensors")
    for name, variable in model.named_weights().items():
        variable.assign(weights[name])


def run(
    model: Segmenter,
    schedule: Schedule,
    batch_at: Callable[[int], tuple[np.ndarray, np.ndarray]],
    loss_of: Callable[[tf.Tensor, Sequence[tf.Tensor]], tf.Tensor],
    validate: Callable[[Predict], dict[str, float]],
    folder: Path,
) -> None:
    """Takes the run in `folder` from its last checkpoint to its last step.

    Args:
        batch_at: A step's images and targets, which must depend on the step alone.
        loss_of: From the targets and the outputs of `model.with_gates()`.
        validate: Scores the averaged weights, for `log.jsonl`.
    """
    average = type(model).from_config(model.get_config())
    average.set_weights(model.get_weights())
    network, averaged_network = model.with_gates(), average.with_gates()
    optimizer = KernelMuon(schedule.peak_rate, weight_decay=0.03, beta_2=0.99, global_clipnorm=2.0)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    optimizer.build(model.trainable_variables)
    progress = Progress(folder, [*model.weights, *average.weights, *optimizer.variables])

    @tf.function
    def take_step(images: tf.Tensor, targets: tf.Tensor, is_live: bool) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(targets, tf.nest.flatten(network(images, training=is_live)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    @tf.function
    def update_average() -> None:
        for mean, weight in zip(average.weights, model.weights, strict=True):
            mean.assign_add(_AVERAGE_RATE * (weight - mean))

    @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3), "uint8")])
    def predict(images: tf.Tensor) -> tf.Tensor:
        return tf.nest.flatten(averaged_network(tf.cast(images, "float32")))[0]

    losses = []
    while progress.step < schedule.steps:
        images, targets = batch_at(progress.step)
        optimizer.learning_rate = schedule.rate(progress.step)
        losses.append(float(take_step(images.astype(np.float32), targets, progress.step < schedule.live_steps)))
        if not np.isfinite(losses[-1]):
            raise SystemExit(f"The loss is not finite at step {progress.step}. The last checkpoint is kept.")
        progress.step += 1
        if progress.step % _AVERAGE_EVERY == 0:
            update_average()
        is_due = schedule.validates_after(progress.step)
        if is_due or progress.step % _SAVE_EVERY == 0:
            scores = validate(lambda images: predict(images).numpy()) if is_due else {}
            weights = {name: variable.numpy() for name, variable in average.named_weights().items()}
            write_bytes(folder / "weights.safetensors", save(weights))
            progress.save(loss=float(np.mean(losses)), **scores)
            losses.clear()
