"""Makes `fit` work on masks as Keras users expect it to work on labels."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from kzoo.core.errors import InputError
from kzoo.core.spec import ImageSpec
from kzoo.layers.base import Tensor
from kzoo.models.class_check import check_classes
from kzoo.models.optimizer import default_optimizer, watching_every_replica
from kzoo.objectives.losses import DiceCrossEntropy
from kzoo.objectives.targets import pixel_weights, weights_by_class
from kzoo.tasks import Task, task_of


class FittingModel(keras.Model):
    """The training side of `Segmenter`."""

    num_classes: int
    spec: Any
    had_trained = False  # when it was saved

    def compile_for(self, task: Task) -> None:
        """Compiles with the task's loss and metrics, and AdamW."""
        self.compile(default_optimizer(), task.loss(), metrics=task.metrics())
        self._step.default_for = task

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        self.optimizer: Any = watching_every_replica(self.optimizer)
        # What the compiled training step was made for. Not a dict, which Keras would track and save.
        self._step = SimpleNamespace(default_for=None, variables=None, class_weight=None)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras would build the optimiser of a model that never trained, then warn that its state is missing.
        arguments = dict(config)
        had_trained = arguments.pop("has_trained", self.had_trained)  # where version 1 kept it
        self.compile(**keras.saving.deserialize_keras_object(arguments))
        if had_trained:
            self.optimizer.build(self.trainable_variables)

    def fit(self, x: Any = None, y: Any = None, *args: Any, class_weight: Any = None, **kwargs: Any) -> Any:
        """As `keras.Model.fit`. `class_weight` weighs each pixel by its class, and `sample_weight` may be per pixel.

        It refuses masks with other classes than the model has, and it notices layers frozen since the last fit.
        """
        task = task_of(self.spec)
        if isinstance(own := getattr(x, "spec", None), ImageSpec) and own.task != self.spec.task:
            raise InputError(
                f"The data is for the {own.task} task, and the model for {self.spec.task}. "
                "Use from_folder(..., spec=model.spec), or another model."
            )
        if task.numbers_objects:
            if class_weight is not None:
                raise InputError("A model of touching objects has no classes to weigh. Use `sample_weight`.")
            y = _targets_of(task, y)
            if isinstance(held_out := kwargs.get("validation_data"), tuple | list):
                kwargs["validation_data"] = (held_out[0], _targets_of(task, held_out[1]), *held_out[2:])
        check_classes(self.num_classes, x, y, reads_masks=isinstance(self.loss, DiceCrossEntropy))
        if hasattr(x, "spec") and not args:  # `from_folder` shuffles, and Keras would warn that it cannot
            kwargs.setdefault("shuffle", False)
        self._prepare_step(class_weight)
        try:
            return super().fit(x, y, *args, **kwargs)
        finally:
            self._prepare_step(None)

    def _prepare_step(self, class_weight: Mapping[int, float] | None) -> None:
        """Has the step traced again if what it holds has changed, since it would go on as before."""
        classes, table = range(max(self.num_classes, 2)), None
        if class_weight is not None:
            if not set(class_weight) <= set(classes):
                raise InputError(f"`class_weight` takes classes from 0 to {classes[-1]}. Received: {class_weight}")
            table = [float(class_weight.get(number, 1)) for number in classes]
        variables = [id(variable) for variable in self.trainable_variables]
        has_other_variables = self._step.variables not in (None, variables)
        if has_other_variables and self._step.default_for:
            self.compile_for(self._step.default_for)  # an optimiser is tied to its variables
        if has_other_variables or table != self._step.class_weight:
            self.train_function = None
        self._step.variables, self._step.class_weight = variables, table

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        if training and self._step.class_weight:
            by_class = weights_by_class(y, y_pred, self._step.class_weight)
            sample_weight = ops.multiply(by_class, pixel_weights(sample_weight))[..., 0]
        return super().compute_loss(x, y, y_pred, sample_weight, training)


def _targets_of(task: Task, labels: Any) -> Any:
    """An array of label images as the task's targets. Anything else is left as it is."""
    if not isinstance(labels, np.ndarray) or labels.shape[3:] not in ((), (1,)):
        return labels
    return task.encode(task.annotated(labels.reshape(labels.shape[:3]).astype(np.int64), ["object"]))
