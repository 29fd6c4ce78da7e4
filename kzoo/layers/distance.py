"""Differentiable distance transforms of soft masks."""

from typing import Any

import numpy as np
from keras import ops

from kzoo.layers.base import Float32Layer, Shape, Tensor, require_positive, serializable
from kzoo.layers.convolution import pad_sides

# Distances are packed with indices into int32, which these limits just fill.
_REACH, _PLACES, _BLOCK = 2**13 - 1, 2**17, 16


@serializable
class DistanceTransform(Float32Layer):
    """The distance in pixels to a mask with values in 0..1, for each channel on its own.

    By default it is exact on a hard mask, up to 8,191 pixels, where it levels off. A soft mask's edge is its
    0.5 level, placed within the pixel by the values beside it, which are also where gradients go. With no edge
    to measure from, the distance is height plus width.

    With a `radius` it is the convolution of Makaroff and Cohen (eq. 6), `-λ log(mask * exp(-d / λ))`. That
    is smooth in every pixel and cheap, but only approximates a distance, and levels off at the radius.

    Args:
        signed: Whether to return a level set: positive inside the mask and negative outside.
        radius: The reach of the convolution, in pixels.
        softness: The convolution's λ.

    Example:
        >>> DistanceTransform()(np.float32([1, 0, 0, 0]).reshape(1, 1, 4, 1))[0, 0, :, 0]
        [0., 1., 2., 3.]
    """

    def __init__(self, signed: bool = False, radius: int | None = None, softness: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(softness=softness, radius=1 if radius is None else radius)
        self.signed, self.radius, self.softness = signed, radius, softness

    def call(self, inputs: Tensor) -> Tensor:
        mask = ops.clip(ops.cast(inputs, "float32"), 0.0, 1.0)
        if self.signed:
            mask = ops.concatenate([1 - mask, mask], -1)
        distance = _exact(mask) if self.radius is None else _convolved(mask, self.radius, self.softness)
        if not self.signed:
            return distance
        to_outside, to_inside = ops.split(distance, 2, -1)
        return to_outside - to_inside

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def _convolved(mask: Tensor, radius: int, softness: float) -> Tensor:
    """As sums of shifted copies: on a CPU, convolving so few channels takes five times as long."""
    _, height, width, _ = ops.shape(mask)
    offsets = np.arange(radius + 1)
    quadrant = np.exp(-np.hypot(offsets[:, None], offsets) / softness).astype("float32")
    quadrant[0] /= 2  # the middle row and column are each taken from both sides
    quadrant[:, 0] /= 2
    padded, spans = pad_sides(mask, radius), [(radius - step, radius + step) for step in range(radius + 1)]
    rows = ops.stack([padded[:, up : up + height] + padded[:, down : down + height] for up, down in spans])
    mixed = ops.reshape(ops.matmul(quadrant, ops.reshape(rows, (radius + 1, -1))), ops.shape(rows))
    nearby = 1e-6
    for columns, (left, right) in zip(ops.unstack(mixed), spans, strict=True):
        nearby = columns[:, :, left : left + width] + columns[:, :, right : right + width] + nearby
    return -softness * ops.log(nearby)


def _exact(mask: Tensor) -> Tensor:
    """The nearest mask pixel in each row, then the nearest of those. Only the values picked carry gradients."""
    if (mask.shape[2] or 0) > _PLACES:
        raise ValueError(f"The mask must be at most {_PLACES} pixels wide. Received: shape={mask.shape}")
    _, height, width, _ = ops.shape(mask)
    along_row, column = (_transposed(found) for found in _nearest_in_line(_transposed(mask > 0.5)))
    squared, row = _nearest_across_lines(along_row * along_row)
    nearest = ops.take_along_axis(ops.take_along_axis(mask, column, 2), row, 1)
    distance = ops.where(squared > 1, ops.sqrt(ops.cast(squared, "float32")) + (1 - nearest), 1 - mask)
    return ops.where(squared < _REACH**2, distance, ops.cast(ops.minimum(height + width, _REACH), "float32"))


def _transposed(maps: Tensor) -> Tensor:
    return ops.transpose(maps, (0, 2, 1, 3))


def _nearest_in_line(is_mask: Tensor) -> tuple[Tensor, Tensor]:
    """Along axis 1, the distance to the nearest mask pixel and its index, by steps that double."""
    length = ops.shape(is_mask)[1]
    places = ops.arange(length, dtype="int32")

    def relax(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        keys, step = state
        before, after = (ops.take(keys, ops.clip(places + shift, 0, length - 1), 1) for shift in (-step, step))
        return ops.reshape(ops.minimum(keys, ops.minimum(before, after) + step * _PLACES), ops.shape(keys)), 2 * step

    # A key is a distance with an index in its low bits, so one minimum finds both.
    keys = ops.where(is_mask, ops.reshape(places, (-1, 1, 1)), _REACH * _PLACES)
    doublings = min(is_mask.shape[1] or _REACH, _REACH).bit_length()
    keys, _ = ops.fori_loop(0, doublings, relax, (keys, ops.convert_to_tensor(1, "int32")))
    return ops.right_shift(keys, _PLACES.bit_length() - 1), ops.bitwise_and(keys, _PLACES - 1)


def _nearest_across_lines(squared: Tensor) -> tuple[Tensor, Tensor]:
    """Along axis 1, the least of `squared` plus the squared offset, and the index where it is found."""
    shape = batch, length, width, channels = ops.shape(squared)
    places, slots = ops.arange(length, dtype="int32"), ops.arange(_BLOCK, dtype="int32")
    costs = ops.reshape(squared * _BLOCK, (batch, length, width * channels))

    def try_block(block: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        best, best_block = state
        lines = ops.minimum(block * _BLOCK + slots, length - 1)
        offsets = ops.minimum(ops.abs(lines[:, None] - places), _REACH)
        tolls, sources, keys = offsets * offsets * _BLOCK + slots[:, None], ops.take(costs, lines, 1), best
        for slot in range(_BLOCK):  # XLA makes these one pass, which is faster than its reduction
            keys = ops.minimum(keys, sources[:, slot, None] + tolls[slot, :, None])
        return ops.reshape(keys, ops.shape(best)), ops.where(keys < best, block, best_block)

    start = ops.full_like(costs, _REACH**2 * _BLOCK), ops.zeros_like(costs)
    keys, block = ops.fori_loop(0, (length + _BLOCK - 1) // _BLOCK, try_block, start)
    index = block * _BLOCK + ops.bitwise_and(keys, _BLOCK - 1)
    return ops.reshape(ops.right_shift(keys, _BLOCK.bit_length() - 1), shape), ops.reshape(index, shape)
