"""A result's measurements, as rows of a table."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from kzoo.inference.result import Segmentation

COLUMNS = (
    *("slice", "object", "class", "unit", "area", "perimeter", "centroid_x", "centroid_y", "feret_max"),
    *("feret_min", "circularity", "x_min", "y_min", "x_max", "y_max", "holes", "class_volume_ml"),
)


def unit_of(result: "Segmentation") -> str:
    return "mm" if result.scan.spacing else "px"


def volumes_ml(result: "Segmentation") -> list[float] | None:
    """Each class's voxels times a voxel's volume."""
    spacing = result.scan.spacing
    if not (result.scan.is_volume and spacing and len(spacing) == 3):
        return None
    counts = (np.count_nonzero(result.labels == number) for number in range(1, len(result.classes) + 1))
    return [int(count) * math.prod(spacing) / 1000 for count in counts]


def measurement_rows(result: "Segmentation") -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    volumes = volumes_ml(result)
    for index, contours in enumerate(result.slice_contours):
        columns = contours.measure((result.scan.spacing or (1, 1))[:2]) if contours else {}
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            row = dict(zip(columns, values, strict=True))
            position = row.pop("label") - 1
            about = {
                "slice": index,
                "object": len(rows) + 1,
                "class": result.classes[position],
                "unit": unit_of(result),
            }
            rows.append(about | row | {"class_volume_ml": volumes and volumes[position]})
    return rows
