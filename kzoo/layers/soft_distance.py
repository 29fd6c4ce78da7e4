"""Distances by convolution: `-λ log(mask * exp(-d / λ))`, eq. 6 of Makaroff and Cohen (2023)."""

import math

import numpy as np
from keras import ops

from kzoo.layers.base import Tensor
from kzoo.layers.convolution import pad_sides

_FAINTEST = 1e-6  # a log's gradient is one over its argument, so this bounds the gradients
_LARGEST_EXPONENT = 40  # exp(-40) and its inverse leave float32 room for a scaled loss
_LEAST_SOFTNESS = 1e-6  # float32 distances cannot show a sharper minimum


def soft_distance(mask: Tensor, radius: int, softness: float) -> Tensor:
    """The distance to a float32 mask in 0..1, up to `radius`."""
    if radius / softness > _LARGEST_EXPONENT:
        distance = _soft_minimum_over_window(mask, radius, max(softness, _LEAST_SOFTNESS))
    else:
        nearby = _blurred(ops.where(mask > _FAINTEST, mask, 0.0), radius, softness)
        beyond_radius = math.exp(-radius / softness) / 2
        distance = -softness * ops.log(ops.maximum(nearby, beyond_radius))
    return ops.minimum(distance, float(radius))


def soft_level_set(mask: Tensor, radius: int) -> Tensor:
    """The signed distance for λ = 1, positive inside. It is not cut off at `radius`, so a sure mask stays sure."""
    # Joined as more images, not as more channels, so that no pass has to interleave them.
    nearby = _blurred(ops.concatenate([mask, 1 - mask], 0), radius, 1.0)
    inside, outside = ops.split(nearby + _FAINTEST, 2, 0)
    return ops.log(inside / outside)


def _blurred(mask: Tensor, radius: int, softness: float) -> Tensor:
    """`mask * exp(-d / λ)`, as sums of shifted copies: a CPU takes five times as long to convolve so few channels."""
    _, height, width, _ = ops.shape(mask)
    offsets = np.arange(radius + 1)
    quadrant = np.exp(-np.hypot(offsets[:, None], offsets) / softness).astype("float32")
    quadrant[0] /= 2  # the middle row and column are each taken from both sides
    quadrant[:, 0] /= 2
    padded, spans = pad_sides(mask, radius), [(radius - step, radius + step) for step in range(radius + 1)]
    rows = ops.stack([padded[:, up : up + height] + padded[:, down : down + height] for up, down in spans])
    mixed = ops.reshape(ops.matmul(quadrant, ops.reshape(rows, (radius + 1, -1))), ops.shape(rows))
    shifted = [
        columns[:, :, left : left + width]
        for columns, span in zip(ops.unstack(mixed), spans, strict=True)
        for left in span
    ]
    total = shifted[0] + shifted[1]
    for copy in shifted[2:]:
        total += copy  # in place on PyTorch
    return total


def _soft_minimum_over_window(mask: Tensor, radius: int, softness: float) -> Tensor:
    """The same distance where `exp(-d / λ)` would underflow: the soft minimum of `d - λ log(mask)`. It is slower."""
    _, height, width, _ = ops.shape(mask)
    padded, offsets = pad_sides(mask, radius), np.arange(-radius, radius + 1)
    costs = ops.where(padded > _FAINTEST, -softness * ops.log(ops.maximum(padded, _FAINTEST)), 2.0 * radius)
    shifted = ops.stack([costs[:, :, left : left + width] for left in range(len(offsets))])
    nearest_in_rows = []
    for top, offset in enumerate(offsets):
        distances = ops.convert_to_tensor(np.hypot(offset, offsets).reshape(-1, 1, 1, 1, 1), "float32")
        nearest_in_rows.append(_soft_minimum(shifted[:, :, top : top + height] + distances, softness))
    return _soft_minimum(ops.stack(nearest_in_rows), softness)


def _soft_minimum(values: Tensor, softness: float) -> Tensor:
    """`-λ log Σ exp(-values / λ)` over the first axis, measured from the least so that one term is always 1."""
    least = ops.stop_gradient(ops.min(values, 0))
    return least - softness * ops.log(ops.sum(ops.exp((least - values) / softness), 0))
