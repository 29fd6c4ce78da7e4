"""Takes a run from its last checkpoint to its last step."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kzoo.layers.base import Tensor
from kzoo.models import Segmenter
from kzoo.training.feeding import feed
from kzoo.training.statistics import FixedStatistics, conv_norms
from long_run.muon import KernelMuon
from long_run.progress import Progress
from long_run.schedule import Schedule

# From the images, the targets, and the outputs of `model.with_gates()`.
LossOf = Callable[[Tensor, Tensor, Sequence[Tensor]], Tensor]
_STARTED = time.monotonic()
_EPOCH = 50  # steps between changes of the learning rate
_SAVE_SECONDS = 60


def run(
    model: Segmenter,
    schedule: Schedule,
    batch_at: Callable[[int], tuple[np.ndarray, np.ndarray]],
    loss_of: LossOf,
    folder: Path,
    minutes: float | None,
    workers: int,
    helpers: Sequence[keras.Model] = (),
) -> None:
    """Trains `model`.

    Args:
        batch_at: A step's images and targets, which must depend on the step alone.
        minutes: From the start of the process. The schedule is shortened to fit.
        helpers: Frozen models that `loss_of` calls.
    """
    for layer in conv_norms(model):
        layer.norm.momentum = 0.98  # the examples are so varied that the last ten batches' statistics would be noisy
    optimizer = (KernelMuon if schedule.muon else keras.optimizers.AdamW)(
        schedule.peak_rate, weight_decay=0.03, beta_2=0.99, global_clipnorm=2.0
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    optimizer.build(model.trainable_variables)
    trainer = _Trainer(model.with_gates(), loss_of, helpers)
    trainer.compile(optimizer)
    progress = Progress(folder, [*model.weights, *optimizer.variables])
    steps = range(progress.step, schedule.steps)
    if not steps:
        return
    pacer = _Pacer(schedule, progress, _STARTED + 60 * (minutes or math.inf))
    callbacks = [pacer, FixedStatistics(model, from_epoch=(schedule.live_steps - progress.step) // _EPOCH)]
    with feed(batch_at, steps, outputs=1, processes=workers) as batches:
        trainer.fit(
            batches, epochs=len(steps) // _EPOCH, steps_per_epoch=_EPOCH, shuffle=False, callbacks=callbacks, verbose=0
        )


class _Trainer(keras.Model):
    def __init__(self, network: keras.Model, loss_of: LossOf, helpers: Sequence[keras.Model]) -> None:
        super().__init__(name="trainer")
        self.network, self.loss_of, self.helpers = network, loss_of, list(helpers)
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        return self.network(keras.ops.cast(images, "float32"), training=training)

    def compute_loss(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: None = None, training: bool = True
    ) -> Tensor:
        return self.loss_of(keras.ops.cast(x, "float32"), keras.ops.cast(y, "float32"), keras.tree.flatten(y_pred))


class _Pacer(keras.callbacks.Callback):
    """Sets the learning rate, saves checkpoints, and ends the run by the deadline."""

    def __init__(self, schedule: Schedule, progress: Progress, deadline: float) -> None:
        super().__init__()
        self.schedule, self.progress, self.deadline = schedule, progress, deadline
        self.done = progress.step / schedule.steps
        self.began = self.saved = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.schedule.rate(self.progress.step + _EPOCH, self.done)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not np.isfinite(logs["loss"]):
            raise SystemExit(f"The loss is not finite after step {self.progress.step}. The last checkpoint is kept.")
        now = time.monotonic()
        share = _EPOCH / (self.schedule.steps - self.progress.step)  # of what was left
        if epoch:  # the first also compiles
            share = max(share, (now - self.began) / (max(self.deadline, now) - self.began))
        self.done += (1 - self.done) * share
        self.began = now
        self.progress.step += _EPOCH
        self.model.stop_training = share >= 1
        if not epoch or share >= 1 or now > self.saved + _SAVE_SECONDS:
            self.progress.save(done=self.done, seconds=now - _STARTED, loss=logs["loss"])
            self.saved = now
