"""Scores a network on the validation cases."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from kzoo.inference import Network
from kzoo.inference.prediction import BATCH_SIZE
from regions.cases import Case


def validate_on(network: Network, cases: Sequence[Case]) -> dict[str, float]:
    """Each set's mean and worst Dice, by patient for slices. BraTS is seen as FLAIR alone, as its test files are."""
    sums: dict[str, dict[object, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for start in range(0, len(cases), BATCH_SIZE):
        batch = cases[start : start + BATCH_SIZE]
        images = np.stack([case.image[..., [1, 1, 1]] if case.source == "brats" else case.image for case in batch])
        for case, logits in zip(batch, network.run(images)[0], strict=True):
            found = cv2.resize(logits, case.truth.shape[::-1]) > 0
            unit = case.group if case.source in ("lgg", "brats") else id(case)
            sums[case.source][unit] += 2 * np.sum(found & case.truth), found.sum() + case.truth.sum()
    scores: dict[str, float] = {}
    for source, units in sums.items():
        dice = [shared / total for shared, total in units.values()]
        scores |= {
            f"{source} Dice": float(np.mean(dice)),
            f"{source} median": float(np.median(dice)),
            f"{source} worst": float(min(dice)),
        }
    return scores
