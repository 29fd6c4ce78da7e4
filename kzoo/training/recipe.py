"""The settings of a training run, and the optimiser and losses that they stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras

from kzoo.core.errors import InputError
from kzoo.data.augmentation import Augmentation
from kzoo.models import Segmenter
from kzoo.models.optimizer import default_optimizer, watching_every_replica
from kzoo.objectives.losses import GateLoss
from kzoo.tasks import task_of

USUAL_EPOCHS = 20
_WARM_UP = 0.04  # of the run


@dataclass(frozen=True)
class Recipe:
    """How to train. What is None is chosen from the data.

    Attributes:
        epochs: Each ends with validation and a checkpoint. With only `steps_per_epoch`, or on a GPU, 20.
        steps_per_epoch: By default one pass over the data, and at least 12 steps.
        batch_size: Over all devices together. The default is 8, or 4 for regions in a run of some minutes on a CPU.
        learning_rate: The peak of a warm-up and cosine decay.
        step_decay: `(factor, epochs)` to multiply the rate by that factor so often instead.
        weight_decay: AdamW's. With 0 it is Adam.
        augment: An `Augmentation`; changes to the one that suits the data, by name; or whether to use that one.
        validation_split: The share held out to pick the best epoch. With 0, the last is kept. The default is a
            tenth, or 0 with fewer than ten patients or images.
        gate_weight: The weight of each gate's own loss, in the gated U-Nets.
        object_weight: How many times likelier a sample with an object is drawn than one without.
        freeze: Layers whose names start with any of these are not trained. `"encoder"` stands for all of its layers.
        seed: Fixes the split, the first weights, the order and the augmentation.
        minutes: How long the run should take, in place of `epochs` and `steps_per_epoch`. With none of the three,
            a CPU has 5.
        crop: The side of the examples, if it is to be less than the spec's size.
        on_object: The share of crops that are placed over an object.
        live_share: The share of the epochs in which batch normalisation follows the batches. After them it keeps its
            statistics. The default is 1, or 0.2 in a run of some minutes on a CPU.

    Example:
        >>> recipe = Recipe(epochs=50, batch_size=16, freeze=("encoder",))
        >>> model = kzoo.train("my_scans/", "tuned_model", preset="my_model", recipe=recipe, verbose=0)
    """

    epochs: int | None = None
    steps_per_epoch: int | None = None
    batch_size: int | None = None
    learning_rate: float = 2e-3
    step_decay: tuple[float, int] | None = None
    weight_decay: float = 0.02
    augment: Augmentation | Mapping[str, float] | bool = True
    validation_split: float | None = None
    gate_weight: float = 0.1
    object_weight: float | None = None
    freeze: tuple[str, ...] = ()
    seed: int = 0
    minutes: float | None = None
    crop: int | None = None
    on_object: float | None = None
    live_share: float | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "steps_per_epoch", "batch_size", "learning_rate", "object_weight", "minutes"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"`{name}` must be positive. Received: {name}={value}")
        for name in ("on_object", "live_share"):
            if not 0 <= ((value := getattr(self, name)) or 0) <= 1:
                raise InputError(f"`{name}` must be from 0 to 1. Received: {name}={value}")
        if self.crop is not None and self.crop < 16:
            raise InputError(f"`crop` must be at least 16. Received: crop={self.crop}")
        if self.minutes and (self.epochs or self.steps_per_epoch or self.minutes == float("inf")):
            raise InputError("Give a finite number of minutes, or epochs and steps, but not both")

    @property
    def is_untimed(self) -> bool:
        """Whether it leaves the run's length open."""
        return not (self.minutes or self.epochs or self.steps_per_epoch)

    @property
    def live_epochs(self) -> int:
        """The epochs before batch normalisation keeps its statistics."""
        return math.ceil((1 if self.live_share is None else self.live_share) * (self.epochs or USUAL_EPOCHS))

    def filled(self, choices: Mapping[str, Any]) -> "Recipe":
        """A copy with these choices for the fields that are None."""
        return replace(self, **{name: one for name, one in choices.items() if getattr(self, name) is None})

    def compiled(self, model: Segmenter, steps_per_epoch: int, pooled: bool) -> keras.Model:
        """`model.with_gates()`, compiled to take one copy of the masks for each of its outputs."""
        for layer in model.layers:
            if layer.name.startswith(self.freeze):
                layer.trainable = False
        if "encoder" in self.freeze:
            model.encoder.trainable = False
        trainer = model.with_gates()
        if not model.gates_outline_the_object or task_of(model.spec).numbers_objects:
            trainer = keras.Model(trainer.input, trainer.outputs[:1])
        gates, task = len(trainer.outputs) - 1, task_of(model.spec)
        metrics = task.metrics(from_logits=True)
        optimizer = default_optimizer(self._schedule(steps_per_epoch), self.weight_decay)
        if model.dtype_policy.name == "mixed_float16":  # the trainer's own policy does not say so
            optimizer = watching_every_replica(keras.optimizers.LossScaleOptimizer(optimizer))
        trainer.compile(
            optimizer,
            [
                task.loss(from_logits=True, pooled=pooled),
                *(GateLoss(pooled=pooled) for _ in range(gates)),
            ],
            loss_weights=[1.0] + [self.gate_weight] * gates,
            weighted_metrics=[metrics] + [[] for _ in range(gates)] if gates else metrics,
            auto_scale_loss=False,
        )
        return trainer

    def _schedule(self, steps_per_epoch: int) -> Any:
        schedules = keras.optimizers.schedules
        if self.step_decay:
            factor, epochs = self.step_decay
            return schedules.ExponentialDecay(self.learning_rate, epochs * steps_per_epoch, factor, staircase=True)
        steps = (self.epochs or USUAL_EPOCHS) * steps_per_epoch
        warm_up = max(round(_WARM_UP * steps), 1)
        return schedules.CosineDecay(
            self.learning_rate / 10,
            max(steps - warm_up, 1),
            warmup_target=self.learning_rate,
            warmup_steps=warm_up,
        )
