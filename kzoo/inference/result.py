"""What `segment` returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kzoo.inference.confidence import Agreement, agreement_of, expected_dice
from kzoo.inference.familiarity import is_unfamiliar
from kzoo.inference.outlined import Outlined
from kzoo.tasks import Outputs, Task


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation(Outlined):
    """What a model outlined, with its probabilities and how far to trust it. See `Outlined` for the rest.

    Attributes:
        task: What the model had learnt.
        outputs: Each of the network's heads, as `(slices, height, width, channels)`, at the size that it worked at.
        novelty: How far the input is from the model's training data. See `unfamiliar`.
        of_slices: Whether the model is for slices of scans.

    Example:
        >>> result = model.segment("slice.tif")
        >>> result.mask.shape, int(result.instances.max()), len(result.contours)
        ((64, 64), 1, 1)
    """

    task: Task
    outputs: Outputs
    novelty: float | None = None
    of_slices: bool = False

    @cached_property
    def probability(self) -> np.ndarray:
        """float32, shaped like the mask. A softmax model's has a last axis of classes, background first."""
        shares = self.task.probabilities(self.outputs, self.scan.grid)
        return self.scan.as_stored(shares[..., 0] if shares.shape[-1] == 1 else shares)

    @cached_property
    def agreement(self) -> Agreement:
        """What `confidence` is made from, in a form that adds up over slices."""
        return agreement_of(self.task, self.outputs, self.objects.mask)

    @property
    def confidence(self) -> float:
        """From 0 to 1, without labels: the Dice that this result can be expected to have. Check low ones first."""
        return expected_dice([self.agreement], self.novelty, self.of_slices)

    @property
    def unfamiliar(self) -> bool | None:
        """Whether the input is unlike what the model was trained on, so that the result should not be trusted.

        It is None for a model that has no summary of its training data, such as one trained with `fit`.
        """
        return is_unfamiliar(self.novelty)
