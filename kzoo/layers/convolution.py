"""The convolution block that every network here is made of."""

from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Layer, Shape, Tensor, built, serializable
from kzoo.layers.initializers import glorot_uniform, he_normal


def pointwise(filters: int, input_shape: Shape, **kwargs: Any) -> keras.Layer:
    """A built 1x1 convolution."""
    return convolution(filters, 1, input_shape, **kwargs)


def convolution(filters: int, kernel_size: int, input_shape: Shape, **kwargs: Any) -> keras.Layer:
    """A built convolution that keeps the size."""
    options = {"padding": "same", "data_format": "channels_last", "kernel_initializer": glorot_uniform} | kwargs
    return built(keras.layers.Conv2D(filters, kernel_size, **options), input_shape)


def convolve(maps: Tensor, kernel: Tensor, strides: int = 1, padding: str = "same") -> Tensor:
    """`maps` convolved in their own dtype, with a `(height, width, channels, filters)` kernel."""
    kernel = ops.cast(kernel, maps.dtype)
    if kernel.shape[-1] == 1:
        # The same values, with the filter axis first in memory. Without oneDNN, PyTorch otherwise takes a lone
        # filter for one layout in the forward pass and for another in the backward pass, which fails.
        kernel = ops.moveaxis(ops.reshape(kernel, (1, *kernel.shape[:3])), 0, -1)
    return ops.conv(maps, kernel, strides, padding, data_format="channels_last")


def pad_sides(maps: Tensor, margin: int) -> Tensor:
    """`maps` with a border of `margin` zeros on all four sides."""
    return ops.pad(maps, ((0, 0), (margin, margin), (margin, margin), (0, 0)))


@serializable
class ConvNorm(Layer):
    """Convolution, batch normalisation and an optional ReLU. The output's side is `ceil(side / strides)`."""

    follows_batches = True  # without it, training uses the statistics so far, and still learns the gain and the bias

    def __init__(self, filters: int, kernel_size: int = 3, strides: int = 1, relu: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size, self.strides, self.relu = filters, kernel_size, strides, relu

    def build(self, input_shape: Shape) -> None:
        shape = (self.kernel_size, self.kernel_size, input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape=shape, initializer=he_normal, name="kernel")
        norm = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, dtype=self.dtype_policy, name="norm")
        self.norm = built(norm, self.compute_output_shape(input_shape))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if training and self.norm.trainable and self.follows_batches:
            outputs = self.norm(self._convolve(inputs, self.kernel), training=True)
        else:
            outputs = self._convolve_with_fixed_norm(inputs)
        return ops.relu(outputs) if self.relu else outputs

    def _convolve_with_fixed_norm(self, inputs: Tensor) -> Tensor:
        norm = self.norm
        gain = norm.gamma * ops.rsqrt(norm.moving_variance + norm.epsilon)
        bias = ops.cast(norm.beta - norm.moving_mean * gain, inputs.dtype)
        # A fixed normalisation is a gain and a bias. Put the gain on the kernel where that is the smaller.
        if self.kernel.shape[2] * self.filters <= 128 * 128:
            outputs = self._convolve(inputs, self.kernel * gain)
        else:
            outputs = self._convolve(inputs, self.kernel) * ops.cast(gain, inputs.dtype)
        outputs += bias  # in place on PyTorch, where a new array costs more than the sum
        return outputs

    def _convolve(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        if self.strides == 1:
            return convolve(inputs, kernel)
        # "same" pads unevenly under a stride, and ImageNet weights were trained with even padding.
        padded = pad_sides(inputs, self.kernel_size // 2) if self.kernel_size > 1 else inputs
        return convolve(padded, kernel, self.strides, "valid")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        sides = (side and -(-side // self.strides) for side in input_shape[1:3])
        return (input_shape[0], *sides, self.filters)
