"""The overlap scores as ratios of pixel counts, shared by `kzoo.metrics` and `kzoo.evaluate`."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Counts(NamedTuple):
    """True and false positives and negatives."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any


RATIOS: dict[str, Callable[[Counts], tuple[Any, Any]]] = {
    "dice": lambda c: (2 * c.tp, 2 * c.tp + c.fp + c.fn),
    "iou": lambda c: (c.tp, c.tp + c.fp + c.fn),
    "precision": lambda c: (c.tp, c.tp + c.fp),
    "sensitivity": lambda c: (c.tp, c.tp + c.fn),
    "accuracy": lambda c: (c.tp + c.tn, c.tp + c.fp + c.fn + c.tn),
    "fpr": lambda c: (c.fp, c.fp + c.tn),
    "fnr": lambda c: (c.fn, c.fn + c.tp),
}
DISTANCES = ("hausdorff_directed", "hausdorff", "hausdorff95", "mean_surface_distance")
