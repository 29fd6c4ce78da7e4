"""The Dice that a result can be expected to have, from the model's own doubt and from how familiar the input is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kzoo.tasks import Outputs, Task

_SIDE = 2048  # larger results are sampled
_HAZE = 0.02  # a fainter probability over a wide background says nothing about the outline
_EMPTY_SLICE, _EMPTY_PICTURE = 0.95, 0.5  # the chance that finding nothing is right
_SLICE_BY_SLICE = 2  # a network that sees one slice at a time is this much more overconfident about a volume
_HALF_TRUSTED, _STEEPNESS = 1.5, 8  # the novelty at which half of the confidence is left, and how fast it falls


class Agreement(NamedTuple):
    """How one input's mask agrees with its probabilities, in a form that adds up over slices.

    Attributes:
        shared: The numerator of the Dice between them.
        total: Its denominator.
        slices: How many slices it covers.
        overconfidence: The task's.
    """

    shared: float
    total: float
    slices: int
    overconfidence: float


def agreement_of(task: Task, outputs: Outputs, mask: np.ndarray) -> Agreement:
    """The agreement of `(slices, height, width)` labels with the outputs that they came from."""
    step = 1 + int(np.sqrt(mask.size) // _SIDE)
    shares = task.probabilities(outputs, mask.shape, step)
    labels = mask[:, ::step, ::step]
    if shares.shape[-1] == 1:
        foreground, chosen = shares, shares[labels > 0]
    else:
        foreground, chosen = shares[..., 1:], np.take_along_axis(shares, labels[..., None], -1)[labels > 0]
    total = float(foreground[foreground > _HAZE].sum()) + chosen.size
    return Agreement(2 * float(chosen.sum()), total, len(mask), task.overconfidence)


def expected_dice(agreements: Sequence[Agreement], novelty: float | None, are_slices: bool) -> float:
    """The confidence of the parts of one input, taken together.

    Args:
        novelty: See `kzoo.inference.familiarity`.
        are_slices: Whether the model is for slices of scans, most of which are rightly empty.
    """
    shared, total, slices, _ = np.sum(agreements, 0)
    if shared:
        overconfidence = max(one.overconfidence for one in agreements) * (_SLICE_BY_SLICE if are_slices else 1)
        dice = min(shared / total, 1) ** overconfidence
    else:  # it is right only if every slice is, and less likely so the nearer the model came to finding something
        dice = (_EMPTY_SLICE**slices if are_slices else _EMPTY_PICTURE) / (1 + total / 100)
    return float(dice / (1 + ((novelty or 0) / _HALF_TRUSTED) ** _STEEPNESS))
