"""Measures a folder's images and masks, for the plan of a training run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.spec import ImageSpec
from kzoo.core.workers import overlapped
from kzoo.data.labels import Labels
from kzoo.data.mask_facts import MOST_GUESSED_CLASSES
from kzoo.data.pairing import Pair
from kzoo.io.masks import labels_in
from kzoo.io.sources import Channels

_MOST_FILES = 40


class Measured(NamedTuple):
    """One file, turned upright.

    Attributes:
        thickness: For each label, twice its area over its outline's length, in pixels: a stripe's width, or a
            disc's radius. An outline that is one pixel off costs about its inverse in Dice.
    """

    height: int
    width: int
    thickness: dict[int, float]


def survey(pairs: Sequence[Pair], spec: ImageSpec, channels: Channels | None, labels: Labels | None) -> list[Measured]:
    """An even spread of the files, as far as they can be read."""

    def measure(pair: Pair) -> Measured | None:
        try:
            scan, values = pair.read(spec, channels)
        except InputError:  # it is listed with the others when all are read
            return None
        values = np.maximum(scan.upright(values), 0)
        if pair.legend.picked is not None:
            values = values * np.isin(values, list(pair.legend.picked))
        present = [value for value in labels_in(values) if value]
        if labels == "all" or len(present) > MOST_GUESSED_CLASSES:
            values, present = values > 0, [1] * bool(present)
        # A stroke is as thick as the brush, whatever it lies on.
        thickness = {} if pair.legend.sparse else {value: _thickness(values == value) for value in present}
        return Measured(values.shape[1], values.shape[2], thickness)

    return [one for one in overlapped(measure, pairs[:: -(-len(pairs) // _MOST_FILES)]) if one]


def _thickness(selected: np.ndarray) -> float:
    steps = np.count_nonzero(selected[:, 1:] != selected[:, :-1]) + np.count_nonzero(
        selected[..., 1:] != selected[..., :-1]
    )
    return 2 * np.count_nonzero(selected) / max(np.pi / 4 * steps, 1)  # a staircase is 4/π as long as its curve
