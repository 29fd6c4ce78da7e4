"""The overlap scores as Keras metrics."""

from typing import Any, ClassVar

import keras
from keras import ops

from kzoo.layers.base import Tensor, serializable
from kzoo.objectives.overlap import RATIOS, Counts
from kzoo.objectives.targets import as_targets, pixel_weights, without_background


class OverlapMetric(keras.metrics.Metric):
    """A score of the thresholded prediction, over all the pixels seen since the last reset.

    With several classes, the foreground classes' counts are summed. A score with nothing to count is 0.

    Args:
        from_logits: Whether the model returns logits rather than probabilities.

    Example:
        >>> model.compile("adamw", kzoo.losses.DiceCrossEntropy(), metrics=[kzoo.metrics.IoU()])
    """

    score: ClassVar[str]

    def __init__(self, from_logits: bool = False, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name=name or self.score, **kwargs | {"dtype": "float32"})
        self.from_logits = from_logits
        self.counts = self.add_variable((4,), "zeros", name="counts")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        y_pred = ops.cast(y_pred, "float32")
        if y_pred.shape[-1] == 1:
            guess = ops.cast(y_pred > (0.0 if self.from_logits else 0.5), "float32")
        else:
            guess = ops.one_hot(ops.argmax(y_pred, -1), y_pred.shape[-1], dtype="float32")
        guess = without_background(guess)
        truth = without_background(ops.cast(as_targets(y_true, y_pred) > 0.5, "float32"))
        cells = guess * truth, guess * (1 - truth), (1 - guess) * truth, (1 - guess) * (1 - truth)
        weighted = cells if sample_weight is None else [cell * pixel_weights(sample_weight) for cell in cells]
        self.counts.assign_add(ops.stack([ops.sum(cell) for cell in weighted]))

    def result(self) -> Tensor:
        return ops.divide_no_nan(*RATIOS[self.score](Counts(*ops.unstack(ops.convert_to_tensor(self.counts)))))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"from_logits": self.from_logits}


@serializable
class Dice(OverlapMetric):
    """`2 TP / (2 TP + FP + FN)`."""

    score = "dice"


@serializable
class IoU(OverlapMetric):
    """`TP / (TP + FP + FN)`."""

    score = "iou"


@serializable
class Precision(OverlapMetric):
    """`TP / (TP + FP)`."""

    score = "precision"


@serializable
class Sensitivity(OverlapMetric):
    """`TP / (TP + FN)`."""

    score = "sensitivity"


@serializable
class Accuracy(OverlapMetric):
    """`(TP + TN) / all pixels`."""

    score = "accuracy"


@serializable
class FalsePositiveRate(OverlapMetric):
    """`FP / (FP + TN)`."""

    score = "fpr"


@serializable
class FalseNegativeRate(OverlapMetric):
    """`FN / (FN + TP)`."""

    score = "fnr"
