"""What `segment` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kzoo.contours import Contours
from kzoo.core.atomic import AnyPath
from kzoo.inference.confidence import Agreement, agreement_of, expected_dice
from kzoo.inference.familiarity import is_unfamiliar
from kzoo.io import Intensity, Scan
from kzoo.objects import Objects
from kzoo.objects.measuring import class_volumes_ml, measurement_rows
from kzoo.tasks import Outputs, Task
from kzoo.writing import save_objects


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """An image's or a volume's mask, objects, probabilities and contours, all on the input's own grid.

    Arrays are indexed as the input is: `(height, width)`, `(slices, height, width)`, or as nibabel indexes
    a NIfTI file. In a notebook, a result shows as a picture.

    Attributes:
        scan: The input.
        intensity: How its values were brought to 0..255.
        task: What the model had learnt.
        outputs: Each of the network's heads, as `(slices, height, width, channels)`, at the size that it worked at.
        objects: What was outlined.
        attention: Small uint8 attention maps of the upright slices, for the report.
        unit: Of the measurements: `"mm"`, `"µm"`, or `"px"` where the spacing is not known.
        novelty: How far the input is from the model's training data. See `unfamiliar`.

    Example:
        >>> result = model.segment("slice.tif")
        >>> result.mask.shape, int(result.instances.max()), len(result.contours)
        ((64, 64), 1, 1)
    """

    scan: Scan
    intensity: Intensity
    task: Task
    outputs: Outputs
    objects: Objects
    attention: np.ndarray | None = None
    unit: str = "px"
    novelty: float | None = None

    def __repr__(self) -> str:
        return f"<Segmentation of {self.scan.name}: {np.count_nonzero(self.mask)} of {self.mask.size} pixels>"

    def _repr_png_(self) -> bytes:
        from kzoo.report.overlay import overlay_png

        return overlay_png(self)

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each class, without the background."""
        return tuple(self.objects.class_names.values())

    @property
    def mask(self) -> np.ndarray:
        """uint8: 0 for the background, and 1 upwards for the classes."""
        return self.scan.as_stored(self.objects.mask)

    @property
    def instances(self) -> np.ndarray:
        """int32: 0 for the background, and a number for each object. In a volume, objects are joined in 3D."""
        return self.scan.as_stored(self.objects.instances)

    @cached_property
    def probability(self) -> np.ndarray:
        """float32, shaped like the mask. A softmax model's has a last axis of classes, background first."""
        shares = self.task.probabilities(self.outputs, self.scan.grid)
        return self.scan.as_stored(shares[..., 0] if shares.shape[-1] == 1 else shares)

    @cached_property
    def contours(self) -> Any:
        """An image's `Contours`, labelled by class, or a list with those of each slice of a stack."""
        slices = [Contours.of(rings) for rings in self.objects.rings]
        return slices if self.scan.is_stack else slices[0]

    def cleaned(self, *, largest: bool = False, min_area: float = 0, fill_holes: bool = False) -> "Segmentation":
        """The result with objects dropped or filled, in the mask and the contours alike. See `segment`."""
        return replace(self, objects=self.objects.cleaned(largest, min_area, fill_holes))

    def simplified(self, tolerance: float) -> "Segmentation":
        """The result with fewer points in its contours, within `tolerance` pixels. The mask is unchanged."""
        return replace(self, objects=self.objects.simplified(tolerance)) if tolerance else self

    def measure(self) -> list[dict[str, Any]]:
        """A row for each object in each slice, with lengths in the result's `unit`.

        The `object` column holds the numbers of `instances`. Intensities are in the file's own values, for each of its
        channels.
        """
        return measurement_rows(self.objects, self.scan.every_channel, self.scan.spacing, self.unit)

    @property
    def volume_ml(self) -> float | None:
        """The volume of all objects together, or None without a spacing between slices."""
        volumes = class_volumes_ml(self.objects, self.scan.spacing)
        return float(sum(volumes.values())) if volumes else None

    @cached_property
    def agreement(self) -> Agreement:
        """What `confidence` is made from, in a form that adds up over slices."""
        return agreement_of(self.task, self.outputs, self.objects.mask)

    @property
    def confidence(self) -> float:
        """From 0 to 1, without labels: the Dice that the model itself expects. Check low ones first."""
        return expected_dice([self.agreement])

    @property
    def unfamiliar(self) -> bool | None:
        """Whether the input is unlike what the model was trained on, so that the result should not be trusted.

        It is None for a model that has no summary of its training data, such as one trained with `fit`.
        """
        return is_unfamiliar([self.novelty])

    @property
    def fullest_slice(self) -> int:
        """The slice with the most object, or the middle one."""
        counts = [np.count_nonzero(plane) for plane in self.objects.mask]
        return int(np.argmax(counts)) if any(counts) else len(counts) // 2

    def save(self, path: AnyPath) -> None:
        """Writes the format that the suffix picks, atomically. It never replaces the input.

        Outlines: `.geojson`, `.zip` (ImageJ), `.json` (COCO), `.svg`, `.csv`, `.dcm` (RTSTRUCT).
        Masks: `.png`, `.bmp`, `.tif`, `.nii`, `.nii.gz`.
        """
        save_objects(path, self.objects, self.scan)

    def plot(self, ax: Any = None, index: int | None = None) -> Any:
        """Draws the contours over the image, or over a volume's slice `index`, and returns the Matplotlib axes.

        By default that is the slice with the most object.
        """
        from kzoo.report.figures import plot_result

        return plot_result(self, ax, self.fullest_slice if index is None else index)
