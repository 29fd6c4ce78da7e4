"""Objects' measurements, as rows of a table."""

import math
from typing import Any

import numpy as np

from kzoo.core.errors import InputError
from kzoo.objects.objects import Objects
from kzoo.rings.pixel_measures import measure_pixels

COLUMNS = (
    *("slice", "object", "class", "unit", "area", "perimeter", "centroid_x", "centroid_y", "feret_max"),
    *("feret_min", "circularity", "x_min", "y_min", "x_max", "y_max", "holes", "class_volume_ml", "object_volume_ml"),
    *("score", "pixels", "axis_major", "axis_minor", "eccentricity", "solidity", "touches_border"),
)
Spacing = tuple[float, ...] | None  # millimetres along x, y and perhaps z
_PER_MM = {"mm": 1, "µm": 1000}


def unit_of(spacing: Spacing, wanted: str) -> str:
    """The unit of lengths: the wanted one if there is a spacing, and otherwise pixels."""
    unit = "µm" if wanted in ("um", "μm") else wanted  # also with the Greek letter
    if unit not in (*_PER_MM, "px"):
        raise InputError(f"`unit` must be mm, um or px. Received: {wanted!r}")
    return unit if spacing else "px"


def steps_in(unit: str, spacing: Spacing) -> tuple[float, ...]:
    """A pixel's width and height in a unit from `unit_of`."""
    return tuple(step * _PER_MM[unit] for step in spacing[:2]) if spacing and unit != "px" else (1, 1)


def class_volumes_ml(objects: Objects, spacing: Spacing) -> dict[int, float]:
    """Each label's voxels times a voxel's volume. Empty unless this is a volume with all three spacings."""
    if not (objects.is_volume and spacing and len(spacing) == 3):
        return {}
    return {label: _in_ml(np.count_nonzero(objects.mask == label), spacing) for label in objects.class_names}


def measurement_rows(objects: Objects, image: np.ndarray, spacing: Spacing, unit: str) -> list[dict[str, Any]]:
    """A row for each piece of an object in each slice of `(slices, height, width, channels)` values."""
    unit = unit_of(spacing, unit)
    steps = steps_in(unit, spacing)
    rows: list[dict[str, Any]] = []
    for index, (rings, numbers) in enumerate(zip(objects.rings, objects.numbers, strict=True)):
        if rings:
            columns = {"object": numbers} | rings.measure(steps)
            columns |= measure_pixels(objects.exact_rings[index], image[index], steps)
            values = zip(*(column.tolist() for column in columns.values()), strict=True)
            rows += [{"slice": index, "unit": unit} | dict(zip(columns, row, strict=True)) for row in values]
    _add_whole_objects(rows, objects, spacing)
    return rows


def _add_whole_objects(rows: list[dict[str, Any]], objects: Objects, spacing: Spacing) -> None:
    of_class = class_volumes_ml(objects, spacing)
    voxels = (
        np.bincount([row["object"] for row in rows], [row["pixels"] for row in rows]) if of_class and rows else None
    )
    for row in rows:
        label, number = row.pop("label"), row["object"]
        row["class"], row["class_volume_ml"] = objects.class_names[label], of_class.get(label)
        row["object_volume_ml"] = None if voxels is None else _in_ml(voxels[number], spacing or ())
        row["score"] = objects.score_of(number)


def _in_ml(voxels: float | np.number, spacing: tuple[float, ...]) -> float:
    return int(voxels) * math.prod(spacing) / 1000
