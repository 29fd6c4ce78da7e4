"""What the report's columns are called, what they mean, and how their numbers are shown."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

_SMALL_MM = 0.5  # objects narrower than this are shown in micrometres


class Column(NamedTuple):
    """`power` is 1 for a length and 2 for an area, which take the table's unit."""

    title: str
    meaning: str
    power: int = 0


COLUMNS = {
    "confidence": Column("Confidence", "The Dice that the model expects this result to have, from 0 to 1."),
    "unfamiliar": Column(
        "Unfamiliar", "Whether the input is unlike the training data. If so, do not trust the result."
    ),
    "outlines": Column("Outlines", "The file that these outlines were read from."),
    "class": Column("Class", "What was outlined."),
    "status": Column("Status", "Whether the object was found, missed, or outlined where there is none."),
    "object": Column("Object", "Its number in the label image, the tables and the outline files."),
    "objects": Column("Objects", "How many separate objects were outlined."),
    "unit": Column("Unit", "Of this row's lengths and areas. An image without a calibration is in pixels."),
    "area": Column("Area", "Inside the outlines, without holes.", 2),
    "median_area": Column("Median area", "Half of the objects are smaller than this.", 2),
    "perimeter": Column("Perimeter", "The outline's length.", 1),
    "feret_max": Column("Longest", "The greatest distance across an object.", 1),
    "circularity": Column("Circularity", "1 for a disc, and less for a long or ragged shape."),
    "score": Column("Score", "How sure the model is of this object, from 0 to 1."),
    "volume_ml": Column("Volume, mL", "Of all that was outlined."),
    "true_volume_ml": Column("True volume, mL", "Of your own outlines."),
    "size_error": Column("Size error", "The outlined size over the true one, less 1. Below 0 it is too small."),
    "dice": Column("Dice", "The overlap with your outlines: 1 is perfect, and 0 is none."),
    "iou": Column("IoU", "The shared area over the area of both together."),
    "precision": Column("Precision", "The share of the outlined area that is right."),
    "sensitivity": Column("Sensitivity", "The share of the true area that was found."),
    "accuracy": Column("Accuracy", "The share of all pixels that are right."),
    "fpr": Column("False positives", "The share of the background that was outlined."),
    "fnr": Column("False negatives", "The share of the true area that was missed."),
    "hausdorff": Column("Hausdorff", "The widest gap between the two outlines.", 1),
    "hausdorff95": Column("Hausdorff 95%", "The gap between the two outlines that 95% of their points stay within.", 1),
    "hausdorff_directed": Column("Directed Hausdorff", "How far the model's outline strays from yours.", 1),
    "mean_surface_distance": Column("Mean gap", "The mean distance between the two outlines.", 1),
    "true_count": Column("True count", "How many objects you outlined."),
    "count": Column("Count", "How many objects the model found."),
    "count_error": Column("Count error", "Objects found, less true objects."),
    "absolute_count_error": Column("Absolute count error", "The same without its sign."),
    "ap50": Column("AP at 0.5", "Matched objects over matched, missed and extra ones. A match has an IoU of 0.5."),
    "mean_ap": Column("Mean AP", "The same, averaged over matches at IoUs from 0.5 to 0.9."),
    "f1": Column("F1", "Matched objects over the mean of the two counts."),
    "panoptic_quality": Column("Panoptic quality", "F1 times the matched objects' mean IoU."),
    "aji": Column("AJI", "The aggregated Jaccard index: the overlap of all objects, each with its best partner."),
}


def tabulated(records: Sequence[Mapping[str, Any]], unit: str | None = None) -> dict[str, Any]:
    """The `columns` that have any value, and the `rows`. A `unit` that all records share moves to the titles."""
    names = list(dict.fromkeys(name for record in records for name, value in record.items() if is_given(value)))
    units = {record.get("unit", unit) for record in records}
    unit, factor = units.pop() if len(units) == 1 else None, 1
    if unit:
        names = [name for name in names if name != "unit"]
    widths = [record["feret_max"] for record in records if record.get("feret_max")]
    if unit == "mm" and widths and median(widths) < _SMALL_MM:
        unit, factor = "µm", 1000
    columns, cells = [], []
    for name in names:
        column = described(name, unit)
        values = [record.get(name) if is_given(record.get(name)) else None for record in records]
        if column.power:
            values = [value and value * factor**column.power for value in values]
        columns.append(
            {
                "name": name,
                "title": column.title,
                "meaning": column.meaning,
                "is_size": column.power > 0,
                "decimals": decimals_of(values),
            }
        )
        cells.append([float(f"{value:.6g}") if isinstance(value, float) else value for value in values])
    return {"columns": columns, "rows": [[own[index] for own in cells] for index in range(len(records))]}


def described(name: str, unit: str | None) -> Column:
    """A column, with any unit in its title."""
    column = COLUMNS.get(name, Column(name, ""))
    return (
        column._replace(title=f"{column.title}, {unit}{'²' * (column.power - 1)}") if unit and column.power else column
    )


def decimals_of(values: Sequence[Any]) -> int:
    """As many as give a typical value three digits, so that a column's numbers line up."""
    sizes = [abs(value) for value in values if isinstance(value, float) and is_given(value) and value]
    if not sizes:
        return 0
    return 3 if 0.01 <= median(sizes) <= 1 else max(2 - math.floor(math.log10(median(sizes))), 0)


def is_given(value: Any) -> bool:
    """Whether a value is more than None or NaN."""
    return value is not None and (not isinstance(value, float) or math.isfinite(value))
