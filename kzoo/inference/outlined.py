"""An image with its objects, whether a model or a person outlined them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kzoo.contours import Contours
from kzoo.core.atomic import AnyPath
from kzoo.io import Intensity, Scan
from kzoo.objects import Objects
from kzoo.objects.measuring import class_volumes_ml, measurement_rows
from kzoo.writing import save_objects


def fullest(masks: np.ndarray) -> int:
    """The index of the mask with the most object, or of the middle one."""
    counts = [np.count_nonzero(plane) for plane in masks]
    return int(np.argmax(counts)) if any(counts) else len(counts) // 2


@dataclass(frozen=True, eq=False, repr=False)
class Outlined:
    """An image's or a volume's mask, objects and contours, all on the input's own grid.

    Arrays are indexed as the input is: `(height, width)`, `(slices, height, width)`, or as nibabel indexes
    a NIfTI file. In a notebook, it shows as a picture.

    Attributes:
        scan: The input.
        intensity: How its values are brought to 0..255.
        objects: What was outlined.
        unit: Of the measurements: `"mm"`, `"µm"`, or `"px"` where the spacing is not known.
        attention: A model's small uint8 attention maps of the upright slices, for the report.
        gate_names: The name of each of those.
        channel_names: The name of each of the scan's channels, where they are separate images and not colours.

    Example:
        >>> model.segment("slice.tif").save("tumour.geojson")
        >>> kzoo.read_outlines("tumour.geojson", "slice.tif").mask.shape
        (64, 64)
    """

    scan: Scan
    intensity: Intensity
    objects: Objects
    unit: str = "px"
    attention: np.ndarray | None = None
    gate_names: tuple[str, ...] = ()
    channel_names: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.scan.name}: {np.count_nonzero(self.mask)} of {self.mask.size} pixels>"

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
    def contours(self) -> Any:
        """An image's `Contours`, labelled by class, or a list with those of each slice of a stack."""
        slices = [Contours.of(rings) for rings in self.objects.rings]
        return slices if self.scan.is_stack else slices[0]

    def cleaned(self, *, largest: bool = False, min_area: float = 0, fill_holes: bool = False) -> Self:
        """The result with objects dropped or filled, in the mask and the contours alike. See `segment`."""
        return replace(self, objects=self.objects.cleaned(largest, min_area, fill_holes))

    def simplified(self, tolerance: float) -> Self:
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

    @property
    def fullest_slice(self) -> int:
        """The slice with the most object, or the middle one."""
        return fullest(self.objects.mask)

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
