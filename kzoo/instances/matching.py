"""Scores predicted objects against true ones. Only pairs that overlap are held, so the cost is linear."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from kzoo.core.errors import InputError

THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)


@dataclass(frozen=True)
class Matches:
    """The objects that pair off at one IoU threshold. Every score is 1 where neither image has an object.

    Attributes:
        found: True objects with a partner.
        extra: Predicted objects without one.
        missed: True objects without one.
        summed_iou: The sum of the pairs' IoU.
    """

    found: int
    extra: int
    missed: int
    summed_iou: float

    @property
    def average_precision(self) -> float:
        """TP / (TP + FP + FN), as in the 2018 Data Science Bowl. StarDist calls it accuracy."""
        return _share(self.found, self.found + self.extra + self.missed)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return _share(self.found, self.found + (self.extra + self.missed) / 2)

    @property
    def panoptic_quality(self) -> float:
        """F1 times the pairs' mean IoU (Kirillov et al., 2019)."""
        return _share(self.summed_iou, self.found + (self.extra + self.missed) / 2)


@dataclass(frozen=True)
class Overlaps:
    """Every pair of a true and a predicted object that share pixels.

    Attributes:
        true_areas: The pixels in each true object, in the order of their numbers.
        predicted_areas: The same for the predicted objects.
        true: For each pair, its index in `true_areas`.
        predicted: For each pair, its index in `predicted_areas`.
        shared: For each pair, the pixels in both.

    Example:
        >>> Overlaps.of(np.array([[1, 1, 1, 2]]), np.array([[5, 5, 0, 0]])).matches(0.5).average_precision
        0.5
    """

    true_areas: np.ndarray
    predicted_areas: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    shared: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, prediction: np.ndarray) -> "Overlaps":
        """Compares two label images of one shape, with 0 for the background and any numbers for the objects."""
        if truth.shape != prediction.shape:
            raise InputError(f"The label images differ in shape: {truth.shape} and {prediction.shape}")
        truth, prediction = truth.ravel(), prediction.ravel()
        # Along a row both numbers seldom change, so runs stand for pixels.
        changes = (truth[1:] != truth[:-1]) | (prediction[1:] != prediction[:-1])
        starts = np.flatnonzero(np.r_[True, changes])
        lengths = np.diff(starts, append=truth.size)
        true, true_areas = _index_runs(truth[starts], lengths)
        predicted, predicted_areas = _index_runs(prediction[starts], lengths)
        both = (true >= 0) & (predicted >= 0)
        shape = len(true_areas), len(predicted_areas)
        pairs = csr_array((lengths[both], (true[both], predicted[both])), shape).tocoo()  # sums each pair's runs
        return cls(true_areas, predicted_areas, pairs.row, pairs.col, pairs.data)

    @property
    def union(self) -> np.ndarray:
        """For each pair, the pixels in either."""
        return self.true_areas[self.true] + self.predicted_areas[self.predicted] - self.shared

    @property
    def iou(self) -> np.ndarray:
        """For each pair, the intersection over the union."""
        return self.shared / self.union

    @property
    def count_error(self) -> int:
        """How many more objects were predicted than there are."""
        return len(self.predicted_areas) - len(self.true_areas)

    def matches(self, threshold: float = 0.5) -> Matches:
        """Pairs objects off one to one, at an IoU of `threshold` or more, which must be from 0.5 to 1."""
        if not 0.5 <= threshold <= 1:
            raise InputError(f"The IoU threshold must be from 0.5 to 1. Received: {threshold}")
        iou = self.iou
        close = np.flatnonzero(iou >= threshold)
        # An object has two such partners only if they are its exact halves, and then either will do.
        close = close[np.unique(self.true[close], return_index=True)[1]]
        close = close[np.unique(self.predicted[close], return_index=True)[1]]
        found = len(close)
        return Matches(found, len(self.predicted_areas) - found, len(self.true_areas) - found, float(iou[close].sum()))

    def mean_average_precision(self) -> float:
        """The mean of the average precision over IoU 0.5, 0.55 ... 0.9."""
        return float(np.mean([self.matches(threshold).average_precision for threshold in THRESHOLDS]))

    def aggregated_jaccard(self) -> float:
        """The index of Kumar et al. (2017), in which each true object takes the prediction of highest IoU."""
        best_first = np.argsort(-self.iou, kind="stable")
        best = best_first[np.unique(self.true[best_first], return_index=True)[1]]
        missed = np.delete(self.true_areas, self.true[best]).sum()
        unused = np.delete(self.predicted_areas, self.predicted[best]).sum()
        return _share(self.shared[best].sum(), self.union[best].sum() + missed + unused)


def _index_runs(numbers: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each run's object, counted from 0 with -1 for the background, and each object's area."""
    index, inside = np.full(len(numbers), -1), numbers > 0
    index[inside] = np.unique(numbers[inside], return_inverse=True)[1]
    return index, np.bincount(index[inside], lengths[inside]).astype(np.int64)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 1.0
