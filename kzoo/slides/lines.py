"""Objects as lines of GeoJSON and of the table, which lack only their numbers. Workers write these."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from kzoo.core.spec import ImageSpec
from kzoo.objects.measuring import COLUMNS, steps_in, unit_of
from kzoo.rings.pixel_measures import intensity_columns
from kzoo.rings.rings import Rings
from kzoo.slides.setup import Setup
from kzoo.writing.outlines import geojson_properties
from kzoo.writing.placing import cleared
from kzoo.writing.tables import as_cell

Columns = dict[str, np.ndarray]


def unit_and_steps(setup: Setup) -> tuple[str, np.ndarray, np.ndarray]:
    """The table's unit, and the length in it of a full-resolution pixel and of one of the level's, as `(x, y)`."""
    unit = unit_of(setup.spacing, setup.options.get("unit") or setup.spec.unit)
    steps = np.array(steps_in(unit, setup.spacing), float)
    return unit, steps, steps * setup.shrink


def as_text(setup: Setup, rings: Rings, columns: Columns) -> dict[str, Any]:
    """For rings on the level's grid, their `outlines` and `rows`, and the sizes that the summary needs.

    Args:
        columns: Their measurements that come from pixels, and any scores.
    """
    unit, steps, _ = unit_and_steps(setup)
    rings = rings.simplify(tolerance) if (tolerance := setup.options["simplify"] / max(setup.shrink)) else rings
    columns = columns | rings.moved(setup.in_full(rings.points) - 0.5).measure(steps.tolist())
    return {
        "outlines": _outlines(rings.moved(setup.in_full(cleared(rings.points)).round(3)), columns, setup.spec),
        "rows": _rows(columns, setup.spec.classes, unit, setup.channels),
        "areas": columns["area"],
        "longest": columns["feret_max"].max(),
        "centres": np.column_stack([columns["centroid_x"], columns["centroid_y"]]) / steps / setup.shrink,
    }


def _outlines(rings: Rings, columns: Mapping[str, np.ndarray], spec: ImageSpec) -> bytes:
    """Each line is a feature without its last two braces, and stops where the object's number goes."""
    kind = "detection" if spec.task == "instances" else "annotation"
    properties = {label: geojson_properties(label, name, kind) for label, name in enumerate(spec.classes, 1)}
    scores = columns["score"].tolist() if "score" in columns else [None] * len(columns["label"])
    lines = []
    for own, label, score in zip(rings.objects(), columns["label"].tolist(), scores, strict=True):
        geometry = {"type": "Polygon", "coordinates": [np.concatenate([ring, ring[:1]]) for ring in own]}
        about = properties[label] | ({} if score is None else {"measurements": {"score": score}})
        feature = {"type": "Feature", "geometry": geometry, "properties": about}
        lines.append(orjson.dumps(feature, option=orjson.OPT_SERIALIZE_NUMPY)[:-2] + b',"object":')
    return b"\n".join(lines)


def _rows(columns: Mapping[str, np.ndarray], classes: Sequence[str], unit: str, channels: int) -> bytes:
    """Each line has the table's columns after `object`."""
    names = [as_cell(" ".join(name.splitlines())) for name in classes]
    count = len(columns["label"])
    cells = {"class": [names[label - 1] for label in columns["label"].tolist()], "unit": [unit] * count}
    for name, values in columns.items():
        # orjson writes numbers ten times as fast as Python does.
        is_float = values.dtype.kind == "f"
        numbers = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY) if is_float else b""
        cells[name] = numbers[1:-1].decode().split(",") if is_float else values.tolist()
    wanted = (*COLUMNS[COLUMNS.index("object") + 1 :], *intensity_columns(channels))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        zip(*(cells.get(name, [""] * count) for name in wanted), strict=True)
    )
    return text.getvalue().removesuffix("\n").encode(errors="replace")
