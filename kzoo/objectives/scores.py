"""Every score of one predicted mask against its truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kzoo.instances.matching import Overlaps
from kzoo.objectives.distances import as_masks, directed_contour_hausdorff, surface_distances
from kzoo.objectives.overlap import DISTANCES, RATIOS, Counts

SCORES = (*RATIOS, *DISTANCES)
FOUND, MISSED, FALSE_ALARM, BOTH_EMPTY = "found", "missed", "false alarm", "both empty"


def score_masks(prediction: np.ndarray, truth: np.ndarray, spacing: float | Sequence[float] = 1.0) -> dict[str, Any]:
    """The `status` and every score of two 2D or 3D masks. `spacing` is as in `surface_distances`.

    Where exactly one mask is empty, Dice, IoU, precision and sensitivity are 0, FNR is 1, and each distance
    is the image's diagonal. Where both are, every score is NaN.

    Example:
        >>> score_masks(np.uint8([[1, 1, 0]]), np.uint8([[0, 1, 1]]))["dice"]
        0.5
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


def score_instances(prediction: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """The `status`, the counts and every score of two label images. Where both are empty, the scores are NaN.

    `ap50`, `f1` and `panoptic_quality` pair objects at an IoU of 0.5. `mean_ap` is over 0.5, 0.55 ... 0.9.

    Example:
        >>> scores = score_instances(np.array([[1, 1, 0, 0]]), np.array([[4, 4, 0, 5]]))
        >>> scores["ap50"], scores["count_error"]
        (0.5, -1)
    """
    overlaps = Overlaps.of(truth, prediction)
    count, true_count, matches = len(overlaps.predicted_areas), len(overlaps.true_areas), overlaps.matches()
    scores = {
        "ap50": matches.average_precision,
        "mean_ap": overlaps.mean_average_precision(),
        "f1": matches.f1,
        "panoptic_quality": matches.panoptic_quality,
        "aji": overlaps.aggregated_jaccard(),
        "count_error": overlaps.count_error,
        "absolute_count_error": abs(overlaps.count_error),
        "dice": 2
        * int(overlaps.shared.sum())
        / max(int(overlaps.true_areas.sum() + overlaps.predicted_areas.sum()), 1),
    }
    counts = {"true_count": true_count, "count": count}
    if not count and not true_count:
        return {"status": BOTH_EMPTY} | counts | dict.fromkeys(scores, np.nan)
    return {"status": FOUND if count and true_count else MISSED if true_count else FALSE_ALARM} | counts | scores
