"""What `segment` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.contours import Contours, find_contours
from kzoo.inference.cleaning import clean_mask, largest_components
from kzoo.inference.measurements import measurement_rows, volumes_ml
from kzoo.io import Intensity, Scan
from kzoo.io.atomic import AnyPath
from kzoo.io.masks import MASK_SUFFIXES, write_mask
from kzoo.io.outlines import save_outlines

_TINY = np.float32(1e-6)
_AGREEMENT_SIDE = 2048  # larger results are sampled


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """An image's or a volume's mask, probabilities and contours, all on the input's own grid.

    Arrays are indexed as the input is: `(height, width)`, `(slices, height, width)`, or as nibabel indexes
    a NIfTI file.

    Attributes:
        scan: The input.
        classes: The name of each class, without the background.
        logits: `(slices, height, width, outputs)`.
        attention: Small uint8 attention maps of the upright slices, for the report.

    Example:
        >>> result = model.segment("slice.tif")
        >>> result.mask.shape, len(result.contours)
        ((256, 256), 1)
    """

    scan: Scan
    intensity: Intensity
    classes: Sequence[str]
    logits: np.ndarray
    attention: np.ndarray | None = None
    _cleaned: np.ndarray | None = None
    _tolerance: float = 0

    def __repr__(self) -> str:
        return f"<Segmentation of {self.scan.name}: {np.count_nonzero(self.labels)} of {self.labels.size} pixels>"

    @cached_property
    def labels(self) -> np.ndarray:
        """The mask as `(slices, height, width)`, whatever the input's format."""
        if self._cleaned is not None:
            return self._cleaned
        if self.logits.shape[-1] == 1:
            return (self.logits[..., 0] > 0).view(np.uint8)
        return np.stack([plane.argmax(-1).astype(np.uint8) for plane in self.logits])

    @property
    def mask(self) -> np.ndarray:
        """uint8: 0 for the background, and 1 upwards for the classes."""
        return self.scan.as_stored(self.labels)

    @cached_property
    def probability(self) -> np.ndarray:
        """float32, shaped like the mask. A softmax model's has a last axis of classes, background first."""
        shares = probabilities(self.logits)
        return self.scan.as_stored(shares[..., 0] if shares.shape[-1] == 1 else shares)

    @cached_property
    def slice_contours(self) -> list[Contours]:
        """The contours of each stored slice."""
        numbers = range(1, len(self.classes) + 1)
        traced = (
            Contours.of_classes([find_contours(self._margin(index, number), 0.0) for number in numbers])
            for index in range(len(self.logits))
        )
        return [contours.simplify(self._tolerance) if self._tolerance else contours for contours in traced]

    @property
    def contours(self) -> Any:
        """An image's `Contours`, or a list with those of each slice of a volume."""
        return self.slice_contours if self.scan.is_volume else self.slice_contours[0]

    def _margin(self, index: int, number: int) -> np.ndarray:
        """How far a class leads the others in one slice: positive exactly where the mask has it."""
        logits = self.logits[index]
        if logits.shape[-1] == 1 and self._cleaned is None:
            return logits[..., 0]
        lead = logits[..., 0] if logits.shape[-1] == 1 else logits[..., number] - np.delete(logits, number, -1).max(-1)
        size = np.maximum(np.abs(lead), _TINY)
        return np.where(self.labels[index] == number, size, -size)

    def cleaned(self, *, largest: bool = False, min_area: float = 0, fill_holes: bool = False) -> "Segmentation":
        """The result with objects dropped or filled, in the mask and the contours alike. See `segment`."""
        if not (largest or min_area or fill_holes):
            return self
        return replace(self, _cleaned=clean_mask(self, largest, min_area, fill_holes))

    def simplified(self, tolerance: float) -> "Segmentation":
        """The result with fewer points in its contours, within `tolerance` pixels. The mask is unchanged."""
        return replace(self, _tolerance=tolerance) if tolerance else self

    def measure(self) -> list[dict[str, Any]]:
        """A row for each object in each slice, in millimetres where the spacing is known, else in pixels."""
        return measurement_rows(self)

    @property
    def volume_ml(self) -> float | None:
        """The volume of all objects together, or None without a spacing between slices."""
        volumes = volumes_ml(self)
        return None if volumes is None else float(sum(volumes))

    @cached_property
    def agreement(self) -> tuple[float, float]:
        """The numerator and denominator of the Dice between the mask and the model's own probabilities."""
        step = 1 + int(np.sqrt(self.labels.size) // _AGREEMENT_SIDE)
        shares, labels = probabilities(self.logits[:, ::step, ::step]), self.labels[:, ::step, ::step]
        if shares.shape[-1] == 1:
            foreground, chosen = shares, shares[labels > 0]
        else:
            foreground, chosen = shares[..., 1:], np.take_along_axis(shares, labels[..., None], -1)[labels > 0]
        # The faint haze over a wide background says nothing about the outline.
        return 2 * float(chosen.sum()), float(foreground[foreground > 0.02].sum()) + chosen.size

    @property
    def confidence(self) -> float:
        """From 0 to 1, without labels: the Dice that the model itself expects. Check low ones first."""
        return expected_dice([self.agreement])

    def save(self, path: AnyPath) -> None:
        """Writes the format that the suffix picks, atomically. It never replaces the input.

        Outlines: `.geojson`, `.zip` (ImageJ), `.json` (COCO), `.svg`, `.csv`, `.dcm` (RTSTRUCT).
        Masks: `.png`, `.bmp`, `.tif`, `.nii`, `.nii.gz`.
        """
        path, classes = Path(path), dict(enumerate(self.classes, 1))
        self.scan.refuse_to_replace(path)
        if path.name.lower().endswith(MASK_SUFFIXES):
            write_mask(path, self.labels, self.scan, binary=len(classes) == 1)
        elif path.suffix.lower() == ".dcm":
            from kzoo.io.rtstruct import write_rtstruct

            write_rtstruct(path, self.slice_contours, classes, self.scan)
        else:
            save_outlines(path, self.slice_contours, classes, Path(self.scan.name).name)

    def plot(self, ax: Any = None, index: int | None = None) -> Any:
        """Draws the contours over the image, or over a volume's slice `index`, and returns the Matplotlib axes.

        By default that is the slice with the most object.
        """
        from kzoo.report.figures import plot_result

        return plot_result(self, ax, fullest_slice(self.labels) if index is None else index)


def largest_across(results: Sequence[Segmentation]) -> list[Segmentation]:
    """The results of one volume's files, in order, with only each class's largest 3D component left."""
    kept = largest_components(np.concatenate([result.labels for result in results]))
    ends = np.cumsum([len(result.labels) for result in results])
    return [replace(result, _cleaned=part) for result, part in zip(results, np.split(kept, ends[:-1]), strict=True)]


def expected_dice(agreements: Sequence[tuple[float, float]]) -> float:
    """The confidence of several slices' results taken together. It is 1 where they are surely empty."""
    shared, total = np.sum(agreements, 0)
    return float(min((shared + 1) / (total + 1), 1))


def probabilities(logits: np.ndarray) -> np.ndarray:
    if logits.shape[-1] == 1:
        return 1 / (1 + np.exp(-logits.clip(-80, 80)))
    shares = np.exp(logits - logits.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def fullest_slice(labels: np.ndarray) -> int:
    """The slice with the most object, or the middle one."""
    counts = [np.count_nonzero(plane) for plane in labels]
    return int(np.argmax(counts)) if any(counts) else len(labels) // 2
