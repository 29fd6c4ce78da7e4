"""Differentiable distance transforms of soft masks."""

import math
from typing import Any

import numpy as np
from keras import ops

from kzoo.layers.base import Float32Layer, Shape, Tensor, require_positive, serializable
from kzoo.layers.convolution import pad_sides

# Paths made of these steps and their opposites are at most 1.31% longer than the straight line.
_STEPS = [(dy, dx) for dy in range(4) for dx in range(-3, 4) if math.gcd(dy, dx) == 1 and (dy, dx) > (0, 0)]
_LONGEST_SIDE = 2**14  # assumed where a graph is traced without sizes


@serializable
class DistanceTransform(Float32Layer):
    """The distance in pixels to a mask with values in 0..1, for each channel on its own.

    By default it reaches the whole image. On a hard mask it is never below SciPy's exact transform and at
    most 1.31% above it. A soft mask's edge is its 0.5 level, placed within the pixel by the values beside
    it, which are also where gradients go. With no edge to measure from, the distance is height plus width.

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
        distance = _propagated(mask) if self.radius is None else _convolved(mask, self.radius, self.softness)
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


def _propagated(mask: Tensor) -> Tensor:
    _, height, width, _ = ops.shape(mask)
    far = ops.cast(height + width, "float32")
    padded = pad_sides(mask, 1)
    neighbours = padded[:, 2:, 1:-1], padded[:, :-2, 1:-1], padded[:, 1:-1, 2:], padded[:, 1:-1, :-2]
    at_mask = ops.max(ops.stack([mask, *neighbours]), 0) > 0.5
    moves = _moves(*(side or _LONGEST_SIDE for side in mask.shape[1:3]))
    steps, lengths = ops.convert_to_tensor(moves, "int32"), ops.convert_to_tensor(np.hypot(*moves.T), "float32")
    rows, columns = ops.arange(height, dtype="int32"), ops.arange(width, dtype="int32")

    def moved(distance: Tensor, step: Tensor) -> Tensor:
        # A step cut short at the border is still a real path, and no longer than it is charged for.
        distance = ops.take(distance, ops.clip(rows + step[0], 0, height - 1), 1)
        return ops.take(distance, ops.clip(columns + step[1], 0, width - 1), 2)

    def relax(index: Tensor, distance: Tensor) -> Tensor:
        nearest = ops.minimum(moved(distance, steps[index]), moved(distance, -steps[index]))
        return ops.reshape(ops.minimum(distance, nearest + lengths[index]), ops.shape(distance))

    # A loop, because XLA would fuse unrolled steps and then compute each of them many times over.
    return ops.fori_loop(0, len(moves), relax, ops.where(at_mask, 1 - mask, far))


def _moves(height: int, width: int) -> np.ndarray:
    """Each step, doubled for as long as it fits: together they reach every multiple of it."""
    doubled = (np.multiply(step, 2**power) for step in _STEPS for power in range(max(height, width).bit_length()))
    return np.array([move for move in doubled if move[0] <= height and abs(move[1]) <= width])
