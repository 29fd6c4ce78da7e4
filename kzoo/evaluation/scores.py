"""Every score of one predicted mask against its truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kzoo.evaluation.distances import as_masks, directed_contour_hausdorff, surface_distances
from kzoo.overlap import RATIOS, Counts

DISTANCES = ("hausdorff_directed", "hausdorff", "hausdorff95", "mean_surface_distance")
SCORES = (*RATIOS, *DISTANCES)
FOUND, MISSED, FALSE_ALARM, BOTH_EMPTY = "found", "missed", "false alarm", "both empty"


def score_masks(prediction: np.ndarray, truth: np.ndarray, spacing: float | Sequence[float] = 1.0) -> dict[str, Any]:
    """The `status` and every score of two 2D or 3D masks. `spacing` is as in `surface_distances`.

    Where exactly one mask is empty, Dice, IoU, precision and sensitivity are 0, FNR is 1, and each distance
    is the image's diagonal. Where both are, every score is NaN.

    Example:
        >>> score_masks(result.mask, truth)["dice"]
    """
    prediction, truth = as_masks(prediction, truth)
    predicted, true, shared = (int(np.count_nonzero(mask)) for mask in (prediction, truth, prediction & truth))
    if not predicted and not true:
        return {"status": BOTH_EMPTY} | dict.fromkeys(SCORES, np.nan)
    counts = Counts(shared, predicted - shared, true - shared, truth.size - predicted - true + shared)
    ratios = {name: ratio(counts) for name, ratio in RATIOS.items()}
    scores = {name: part / whole if whole else float(name == "fnr") for name, (part, whole) in ratios.items()}
    if predicted and true:
        directed = {"hausdorff_directed": directed_contour_hausdorff(prediction, truth, spacing)}
        return {"status": FOUND} | scores | directed | surface_distances(prediction, truth, spacing)
    diagonal = float(np.linalg.norm(np.multiply(truth.shape, spacing)))
    return {"status": MISSED if true else FALSE_ALARM} | scores | dict.fromkeys(DISTANCES, diagonal)
