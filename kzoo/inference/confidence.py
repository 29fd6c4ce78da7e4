"""How well a mask agrees with the model's own probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kzoo.tasks import Outputs, Task

_SIDE = 2048  # larger results are sampled
_HAZE = 0.02  # a fainter probability over a wide background says nothing about the outline


class Agreement(NamedTuple):
    """The numerator and the denominator of the Dice between a mask and probabilities."""

    shared: float
    total: float


def agreement_of(task: Task, outputs: Outputs, mask: np.ndarray) -> Agreement:
    """The agreement of `(slices, height, width)` labels with the outputs that they came from."""
    step = 1 + int(np.sqrt(mask.size) // _SIDE)
    shares = task.probabilities(outputs, mask.shape, step)
    labels = mask[:, ::step, ::step]
    if shares.shape[-1] == 1:
        foreground, chosen = shares, shares[labels > 0]
    else:
        foreground, chosen = shares[..., 1:], np.take_along_axis(shares, labels[..., None], -1)[labels > 0]
    return Agreement(2 * float(chosen.sum()), float(foreground[foreground > _HAZE].sum()) + chosen.size)


def expected_dice(agreements: Sequence[Agreement]) -> float:
    """The confidence of several slices' results taken together. It is 1 where they are surely empty."""
    shared, total = np.sum(agreements, 0)
    return float(min((shared + 1) / (total + 1), 1))
