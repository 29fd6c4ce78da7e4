"""Segmentation losses. They compute in float32 and give one value per image, so they distribute correctly."""

from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Tensor, serializable
from kzoo.objectives.targets import as_targets, pixel_weights, without_background

_PIXELS = (1, 2)
_SMOOTHING = 2e-4  # as a share of the image: a stray pixel on an empty image is not a total miss


@serializable
class DiceCrossEntropy(keras.losses.Loss):
    """Soft Dice loss over the foreground classes, plus cross-entropy.

    Masks may be 0/1, 0/255, class indices or one-hot, with or without a channel axis. A `sample_weight` may be
    for each image or for each pixel.

    Args:
        from_logits: Whether the model returns logits rather than probabilities.
        pooled: Whether Dice is taken over the whole batch rather than per image. That suits slices of a
            volume, most of which are empty.
        dice_weight: The weight of the Dice term.

    Example:
        >>> model.compile("adamw", kzoo.losses.DiceCrossEntropy(), metrics=[kzoo.metrics.Dice()])
    """

    def __init__(
        self, from_logits: bool = False, pooled: bool = False, dice_weight: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.from_logits, self.pooled, self.dice_weight = from_logits, pooled, dice_weight

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        if sample_weight is not None and ops.ndim(sample_weight) > 2:
            # Keras would multiply them into one value for each image, but Dice needs them inside its sums.
            return super().__call__({"masks": y_true, "weights": pixel_weights(sample_weight)}, y_pred)
        return super().__call__(y_true, y_pred, sample_weight)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        masks, weights = (y_true["masks"], y_true["weights"]) if isinstance(y_true, dict) else (y_true, None)
        targets = as_targets(masks, y_pred)
        if y_pred.shape[-1] == 1:
            entropy = ops.binary_crossentropy(targets, y_pred, self.from_logits)[..., 0]
            squash = ops.sigmoid
        else:
            entropy = ops.categorical_crossentropy(targets, y_pred, self.from_logits)
            squash = ops.softmax
        truth = without_background(targets)
        guess = without_background(squash(y_pred) if self.from_logits else y_pred)
        axes = (0, *_PIXELS) if self.pooled else _PIXELS
        shared, total = truth * guess, truth + guess
        if weights is not None:
            entropy, shared, total = entropy * weights[..., 0], shared * weights, total * weights
        dice = (2 * ops.mean(shared, axes) + _SMOOTHING) / (ops.mean(total, axes) + _SMOOTHING)
        return ops.mean(entropy, _PIXELS) + self.dice_weight * (1 - ops.mean(dice, -1))

    def get_config(self) -> dict[str, Any]:
        own = {"from_logits": self.from_logits, "pooled": self.pooled, "dice_weight": self.dice_weight}
        return super().get_config() | own


@serializable
class GateLoss(DiceCrossEntropy):
    """Compares a gate's map with the foreground, shrunk to the map's size, so that it reads as an outline."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        def shrunk(maps: Tensor) -> Tensor:
            return ops.image.resize(maps, ops.shape(y_pred)[1:3], data_format="channels_last")

        if isinstance(y_true, dict):
            masks = as_targets(y_true["masks"], y_true["masks"])
            return super().call({"masks": shrunk(masks), "weights": shrunk(y_true["weights"])}, y_pred)
        return super().call(shrunk(as_targets(y_true, y_true)), y_pred)
