"""The loss and the metric of the heads in `kzoo.instances.heads`."""

from typing import Any

import keras
from keras import ops

from kzoo.instances.heads import DEPTH, DOWN, HEADS, INSIDE, RIGHT, SIZE
from kzoo.layers.base import Tensor, serializable
from kzoo.objectives.metrics import Dice
from kzoo.objectives.targets import pixel_weights


@serializable
class InstanceLoss(keras.losses.Loss):
    """Cross-entropy for being inside an object, and absolute errors for the other heads within objects.

    It takes the five channels of targets that `from_folder` makes, and the network's raw outputs.

    Example:
        >>> model = kzoo.models.UNet(widths=(4, 8), spec=kzoo.ImageSpec(task="instances", tiled=True))
        >>> model.compile("adamw", kzoo.losses.InstanceLoss())
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        return super().__call__(y_true, y_pred, None if sample_weight is None else pixel_weights(sample_weight)[..., 0])

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if len(y_true.shape) != 4 or y_true.shape[-1] != len(HEADS):
            raise ValueError(
                "A model of touching objects learns from arrays of label images, or from "
                f"`kzoo.data.from_folder(..., spec=model.spec)`. Received: targets of shape {tuple(y_true.shape)}"
            )
        return _per_pixel(y_true, y_pred)


@serializable
class InsideDice(Dice):
    """The Dice of being inside any object."""

    def __init__(self, from_logits: bool = True, **kwargs: Any) -> None:
        super().__init__(from_logits, **kwargs)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        super().update_state(y_true[..., INSIDE, None], y_pred[..., INSIDE, None], sample_weight)


def _per_pixel(targets: Tensor, outputs: Tensor) -> Tensor:
    wanted, given = ops.unstack(targets, axis=-1), ops.unstack(outputs, axis=-1)
    inside = wanted[INSIDE]
    # Scores count objects, not pixels, so a small object's pixels weigh more.
    smallness = ops.clip(ops.exp(-wanted[SIZE]), 0.25, 2.0)
    weights = inside * smallness
    # The floor keeps a batch of nearly empty fields from giving a few pixels a huge weight.
    total = ops.mean(weights) + 0.03

    outline = ops.binary_crossentropy(inside, given[INSIDE], from_logits=True)
    depth = ops.abs(ops.sigmoid(given[DEPTH]) - wanted[DEPTH])
    offset = ops.abs(given[DOWN] - wanted[DOWN]) + ops.abs(given[RIGHT] - wanted[RIGHT])
    size = ops.abs(given[SIZE] - wanted[SIZE])
    # Offsets are judged against the object's own size. The size head must also be right for large objects.
    within = weights * (2 * depth + smallness * offset) + 0.5 * inside * size
    # Depth is 0 on the background too, so that no core forms there.
    everywhere = outline * ops.sqrt(smallness) + 0.5 * ops.binary_crossentropy(wanted[DEPTH], given[DEPTH], True)
    return 5 * everywhere + within / total
