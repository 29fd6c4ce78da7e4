"""The Dice that a result can be expected to have, from the model's own doubt and from how familiar the input is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kzoo.tasks import Outputs, Task

_SIDE = 2048  # larger results are sampled
_HAZE = 0.02  # a fainter probability over a wide background says nothing about the outline
_DOUBT = 2.0  # on held-out cases, a network's errors are about so many times what its probabilities admit
_EMPTY_SLICE, _EMPTY_PICTURE = 0.95, 0.5  # the chance that finding nothing is right
_HALF_TRUSTED, _STEEPNESS = 1.5, 8  # the novelty at which half of the confidence is left, and how fast it falls


class Agreement(NamedTuple):
    """How one input's mask agrees with its probabilities, in a form that adds up over slices.

    Attributes:
        shared: The numerator of the Dice between them.
        total: Its denominator.
        slices: How many slices it covers.
    """

    shared: float
    total: float
    slices: int


def agreement_of(task: Task, outputs: Outputs, mask: np.ndarray) -> Agreement:
    """The agreement of `(slices, height, width)` labels with the outputs that they came from."""
    step = 1 + int(np.sqrt(mask.size) // _SIDE)
    shares = task.probabilities(outputs, mask.shape, step)
    labels = mask[:, ::step, ::step]
    if shares.shape[-1] == 1:
        foreground, chosen = shares, shares[labels > 0]
    else:
        foreground, chosen = shares[..., 1:], np.take_along_axis(shares, labels[..., None], -1)[labels > 0]
    return Agreement(2 * float(chosen.sum()), float(foreground[foreground > _HAZE].sum()) + chosen.size, len(mask))


def expected_dice(agreements: Sequence[Agreement], novelty: float | None, are_slices: bool) -> float:
    """The confidence of the parts of one input, taken together.

    Args:
        novelty: See `kzoo.inference.familiarity`.
        are_slices: Whether the model is for slices of scans, most of which are rightly empty.
    """
    shared, total, slices = np.sum(agreements, 0)
    if shared:
        dice = min(shared / total, 1) ** _DOUBT
    else:  # it is right only if every slice is, and less likely so the nearer the model came to finding something
        dice = (_EMPTY_SLICE**slices if are_slices else _EMPTY_PICTURE) / (1 + total / 100)
    return float(dice / (1 + ((novelty or 0) / _HALF_TRUSTED) ** _STEEPNESS))
