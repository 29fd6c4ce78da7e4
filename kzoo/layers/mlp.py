"""The per-pixel classifier of Lv et al. (2023)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Layer, Shape, Tensor, require_positive, serializable
from kzoo.layers.convolution import pointwise
from kzoo.layers.initializers import he_normal


@serializable
class PixelMLP(Layer):
    """Classifies each pixel from its own features, and returns float32 logits.

    Args:
        num_classes: With 1, the paper's two-way softmax, returned as one logit: foreground less background.
        hidden: The widths of the hidden ReLU layers. With none, the classifier is linear.

    Example:
        >>> tuple(kzoo.layers.PixelMLP(num_classes=3)(keras.ops.ones((2, 9, 7, 16))).shape)
        (2, 9, 7, 3)
    """

    def __init__(self, num_classes: int = 1, hidden: Sequence[int] = (32, 16, 8), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(num_classes=num_classes, hidden=min(hidden, default=1))
        self.num_classes, self.hidden = num_classes, tuple(hidden)

    def build(self, input_shape: Shape) -> None:
        shapes = [(*input_shape[:3], width) for width in (input_shape[-1], *self.hidden)]
        options = {"activation": "relu", "kernel_initializer": he_normal, "dtype": self.dtype_policy}
        self.stages = [
            pointwise(width, shapes[index], name=f"hidden{index}", **options) for index, width in enumerate(self.hidden)
        ]
        self.classes = pointwise(max(self.num_classes, 2), shapes[-1], dtype="float32", name="classes")

    def call(self, inputs: Tensor) -> Tensor:
        for stage in self.stages:
            inputs = stage(inputs)
        if self.num_classes > 1:
            return self.classes(inputs)
        # Subtracting the weights rather than the two maps saves passes over the full-size image.
        pairs = self.classes.kernel, self.classes.bias
        kernel, bias = (ops.cast(pair[..., 1:] - pair[..., :1], "float32") for pair in pairs)
        return ops.conv(ops.cast(inputs, "float32"), kernel, data_format="channels_last") + bias

    def compute_output_spec(self, inputs: Tensor) -> Tensor:
        return keras.KerasTensor((*inputs.shape[:3], self.num_classes), "float32")
