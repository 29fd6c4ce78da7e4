"""The regions task: a class for each pixel, and an object for each connected region."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kzoo.objectives.overlap import DISTANCES, RATIOS
from kzoo.objects import Objects
from kzoo.rings.finding import trace_rings
from kzoo.rings.rings import Rings
from kzoo.tasks.task import Grid, Outputs, Task

_TINY = np.float32(1e-6)


class Regions(Task):
    """One head of logits: a sigmoid's for one class, and a softmax's for several."""

    overconfidence = 2  # a Dice loss pushes probabilities towards 0 and 1
    scores = (*RATIOS, *DISTANCES)
    main_scores = ("dice", "precision", "sensitivity", "hausdorff95", "true_volume_ml", "volume_ml", "size_error")

    def heads(self, num_classes: int) -> dict[str, int]:
        return {"logits": num_classes}

    def named(self, joined: np.ndarray) -> Outputs:
        return {"logits": joined}

    def activation(self, num_classes: int) -> Any:
        from keras.layers import Activation

        return Activation("sigmoid" if num_classes == 1 else "softmax", dtype="float32", name="probability")

    def loss(self, from_logits: bool = False, pooled: bool = False) -> Any:
        from kzoo.objectives.losses import DiceCrossEntropy

        return DiceCrossEntropy(from_logits, pooled)

    def metrics(self, from_logits: bool = False) -> list[Any]:
        from kzoo.objectives.metrics import Dice

        return [Dice(from_logits)]

    def annotated(self, labels: np.ndarray, classes: Sequence[str], is_volume: bool = False) -> Objects:
        return Objects.from_mask(labels, classes, is_volume)

    def encode(self, objects: Objects) -> np.ndarray:
        return objects.mask[..., None]

    def decode(
        self, outputs: Outputs, classes: Sequence[str], is_volume: bool = False, grid: Grid | None = None
    ) -> Objects:
        logits = outputs["logits"]
        if logits.shape[-1] == 1:
            decoded = (logits[..., 0] > 0).view(np.uint8)
        else:
            decoded = np.stack([plane.argmax(-1).astype(np.uint8) for plane in logits])

        def where_logits_cross(mask: np.ndarray, index: int) -> Rings:
            if mask is decoded and logits.shape[-1] == 1:
                return trace_rings(logits[index, ..., 0], 0.0)
            leads = (_lead(logits[index], mask[index], label) for label in range(1, len(classes) + 1))
            return Rings.of_classes([trace_rings(lead, 0.0) for lead in leads])

        return Objects.from_mask(decoded, classes, is_volume, where_logits_cross)

    def probabilities(self, outputs: Outputs, grid: Grid, step: int = 1) -> np.ndarray:
        logits = outputs["logits"][:, ::step, ::step]
        if logits.shape[-1] == 1:
            return 1 / (1 + np.exp(-logits.clip(-80, 80)))
        shares = np.exp(logits - logits.max(-1, keepdims=True))
        return shares / shares.sum(-1, keepdims=True)

    def score(self, found: Objects, truth: Objects, spacing: float | Sequence[float]) -> list[dict[str, Any]]:
        from kzoo.objectives.scores import score_masks  # SciPy is slow to import

        masks = [objects.mask if len(objects.mask) > 1 else objects.mask[0] for objects in (found, truth)]
        rows = []
        for label, name in found.class_names.items():
            predicted, true = masks[0] == label, masks[1] == label
            rows.append({"class": name} | score_masks(predicted, true, spacing) | _sizes(predicted, true, spacing))
        return rows


def _sizes(predicted: np.ndarray, true: np.ndarray, spacing: float | Sequence[float]) -> dict[str, Any]:
    """The true and the predicted size. `spacing` has three numbers only for a calibrated volume."""
    pixels, true_pixels = int(np.count_nonzero(predicted)), int(np.count_nonzero(true))
    ml = float(np.prod(spacing)) / 1000 if np.size(spacing) == 3 else np.nan
    return {
        "true_pixels": true_pixels,
        "pixels": pixels,
        "true_volume_ml": true_pixels * ml,
        "volume_ml": pixels * ml,
        "size_error": pixels / true_pixels - 1 if true_pixels else np.nan,
    }


def _lead(logits: np.ndarray, mask: np.ndarray, label: int) -> np.ndarray:
    """How far a class leads the others in one slice. It is positive exactly where the mask has the class."""
    lead = logits[..., 0] if logits.shape[-1] == 1 else logits[..., label] - np.delete(logits, label, -1).max(-1)
    size = np.maximum(np.abs(lead), _TINY)
    return np.where(mask == label, size, -size)
