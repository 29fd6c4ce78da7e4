"""The convolutional block attention module, as Lv et al. (2023) use it."""

from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Attention, Layer, Shape, Tensor, built, require_positive, serializable
from kzoo.layers.convolution import ConvNorm, convolution, convolve
from kzoo.layers.initializers import glorot_uniform


def _largest(values: Tensor, axis: int, training: bool | None) -> Tensor:
    """The maximum along an axis, which is kept."""
    if not (training and keras.config.backend() == "jax"):
        return ops.max(values, axis, keepdims=True)
    # JAX's gradient of a maximum divides by the number of values that equal it. XLA may compute those values
    # twice, rounded differently, and then none does.
    places = ops.one_hot(ops.argmax(values, axis), values.shape[axis], axis=axis, dtype=values.dtype)
    return ops.sum(values * places, axis, keepdims=True)


@serializable
class ChannelAttention(Layer):
    """Weighs each channel by a shared MLP of its global mean and maximum (eqs. 1 and 2).

    Args:
        reduction: How many times narrower the MLP's hidden layer is than the input. It keeps four units.

    Example:
        >>> tuple(kzoo.layers.ChannelAttention()(keras.ops.ones((2, 9, 7, 16))).shape)
        (2, 9, 7, 16)
    """

    def __init__(self, reduction: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(reduction=reduction)
        self.reduction = reduction

    def build(self, input_shape: Shape) -> None:
        width, options = input_shape[-1], {"kernel_initializer": glorot_uniform, "dtype": self.dtype_policy}
        hidden = max(width // self.reduction, 4)
        self.squeeze = built(keras.layers.Dense(hidden, "relu", name="squeeze", **options), (None, width))
        self.excite = built(keras.layers.Dense(width, name="excite", **options), (None, hidden))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        pixels = ops.reshape(inputs, (ops.shape(inputs)[0], -1, inputs.shape[-1]))
        pools = ops.mean(ops.cast(inputs, "float32"), (1, 2)), _largest(pixels, 1, training)[:, 0]
        mean, peak = (self.excite(self.squeeze(pool)) for pool in pools)
        return inputs * ops.sigmoid(mean + peak)[:, None, None]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@serializable
class SpatialAttention(Attention):
    """Weighs each pixel by a convolution of its mean and maximum over channels (eqs. 3 and 4).

    Args:
        kernel_size: The side of that convolution.

    Example:
        >>> tuple(kzoo.layers.SpatialAttention()(keras.ops.ones((2, 9, 7, 16))).shape)
        (2, 9, 7, 16)
    """

    def __init__(self, kernel_size: int = 7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(kernel_size=kernel_size)
        self.kernel_size = kernel_size

    def build(self, input_shape: Shape) -> None:
        self.conv = convolution(1, self.kernel_size, (*input_shape[:3], 2), dtype=self.dtype_policy, name="conv")

    def attend(self, inputs: Tensor, training: bool | None = None) -> tuple[Tensor, Tensor]:
        pools = [ops.mean(inputs, -1, keepdims=True), _largest(inputs, 3, training)]
        logits = convolve(ops.concatenate(pools, -1), self.conv.kernel)
        weights = ops.sigmoid(logits + ops.cast(self.conv.bias, logits.dtype))
        return inputs * weights, weights


@serializable
class CBAM(Attention):
    """`M(F) = Ms(Mc(Conv2(Conv1 F))) + F`: two convolutions, both attentions and a residual (eqs. 5 and 6).

    Args:
        reduction: See `ChannelAttention`.
        kernel_size: See `SpatialAttention`.

    Example:
        >>> tuple(kzoo.layers.CBAM()(keras.ops.ones((2, 9, 7, 16))).shape)
        (2, 9, 7, 16)
    """

    def __init__(self, reduction: int = 8, kernel_size: int = 7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reduction, self.kernel_size = reduction, kernel_size
        self.channel = ChannelAttention(reduction, dtype=self.dtype_policy, name="channel")
        self.spatial = SpatialAttention(kernel_size, dtype=self.dtype_policy, name="spatial")

    def build(self, input_shape: Shape) -> None:
        width, policy = input_shape[-1], self.dtype_policy
        self.first = built(ConvNorm(width, dtype=policy, name="first"), input_shape)
        self.second = built(ConvNorm(width, relu=False, dtype=policy, name="second"), input_shape)
        self.channel.build(input_shape)
        self.spatial.build(input_shape)

    def attend(self, inputs: Tensor, training: bool | None = None) -> tuple[Tensor, Tensor]:
        features = self.second(self.first(inputs, training=training), training=training)
        features, weights = self.spatial.attend(self.channel(features, training=training), training=training)
        return features + ops.cast(inputs, features.dtype), weights
