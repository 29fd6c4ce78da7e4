"""What a folder run makes of one result: its files, and its part of the table and the report."""

from collections.abc import Sequence
from statistics import median

from kzoo.inference import Outlined, Segmentation
from kzoo.io.pictures import write_picture
from kzoo.records.keeping import Writer
from kzoo.records.ledger import Findings
from kzoo.report.overlay import overlay
from kzoo.report.views import side_for, slice_views
from kzoo.writing.formats import FORMATS, mask_format

ALWAYS = ("mask", "overlay")


def writers_of(result: Segmentation, formats: Sequence[str]) -> dict[str, Writer]:
    """What writes the mask, the overlay and each of `formats`, by the ending of its file's name."""
    names = [mask_format(result.objects, result.scan), *(name for name in formats if name not in ALWAYS)]
    writers: dict[str, Writer] = {FORMATS[name].ending: result.save for name in names}
    return writers | {"_overlay.jpg": lambda path: write_picture(path, overlay(result))}


def findings_of(result: Outlined, inputs: int, preset: str | None = None, outlines: str | None = None) -> Findings:
    """A result's rows in the table, and its totals and views in the report.

    Args:
        inputs: How many the report will hold. With many, their pictures are smaller.
        outlines: The name of the file that it was read from, unless it is fresh from a model.
    """
    rows = result.measure()
    trust: dict[str, object] = {"outlines": outlines}
    if isinstance(result, Segmentation):
        trust = {"confidence": round(result.confidence, 4), "unfamiliar": result.unfamiliar}
    totals: dict[str, object] = trust | {"objects": result.objects.count, "unit": result.unit}
    if result.objects.is_volume:
        totals |= {"volume_ml": result.volume_ml}
    else:
        areas = [row["area"] for row in rows]
        totals |= {
            "area": sum(areas),
            "median_area": median(areas) if areas else None,
            "feret_max": max((row["feret_max"] for row in rows), default=0),
        }
    empty = {"object": 0, "unit": result.unit, "area": 0}
    about = trust | {"preset": preset}
    return {
        "rows": [row | about for row in rows or [empty]],
        "channels": result.scan.every_channel.shape[-1],
        "totals": totals,
        "views": slice_views(result, side=side_for(inputs), rows=rows),
    }
