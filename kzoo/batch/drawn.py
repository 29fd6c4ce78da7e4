"""A person's mask or outlines as a result, which is measured, shown and saved as a model's is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.data.annotation import Annotation
from kzoo.data.labels import Classes, Labels, class_numbers, find_classes, picked_classes
from kzoo.data.layouts import Description
from kzoo.data.legend import Legend
from kzoo.data.mask_facts import MaskFacts
from kzoo.data.object_masks import shows_objects
from kzoo.data.pairing import legend_of
from kzoo.inference import Outlined
from kzoo.io import Intensity, Scan, read_scan
from kzoo.objects import Objects
from kzoo.objects.measuring import unit_of


def read_outlines(
    path: AnyPath,
    image: Any,
    *,
    labels: Labels | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str = "mm",
) -> Outlined:
    """One image's outlines or mask, in any format that `kzoo.train` reads, with the methods of a model's result.

    Args:
        path: The outlines or the mask.
        image: What they were drawn on: a path or an array, as in `kzoo.io.read_scan`.
        labels: As in `kzoo.data.from_folder`.
        spacing: As in `segment`, and so is `unit`.

    Example:
        >>> model.segment("slice.tif").save("RoiSet.zip")
        >>> drawn = kzoo.read_outlines("RoiSet.zip", "slice.tif")
        >>> len(drawn.measure())
        1
        >>> drawn.save("for_qupath.geojson")
    """
    scan, annotation = read_scan(image).with_spacing(spacing), Annotation.of(Path(path))
    legend = legend_of([[annotation]], Description(), labels)
    if annotation.drawing:
        return outlined(annotation, scan, legend, named_classes(legend, labels), labels == "objects", unit)
    values = annotation.read(scan, legend, as_objects=False)
    as_objects = labels == "objects" or (labels is None and shows_objects(values[len(values) // 2]))
    is_plain = as_objects or not values.any()
    classes: Classes = {"object": (1,)} if is_plain else find_classes([MaskFacts.of(values)], labels)
    return outlined(annotation, scan, legend, classes, as_objects, unit)


def named_classes(legend: Legend, labels: Labels | None) -> Classes:
    """The classes of labels whose legend names all of their values."""
    picks: Labels = "classes" if labels is None or labels == "objects" else labels
    return picked_classes(picks, legend.names, legend.names) if legend.names else {"object": (1,)}


def outlined(
    annotation: Annotation, scan: Scan, legend: Legend, classes: Classes, as_objects: bool, unit: str
) -> Outlined:
    """An annotation's objects. Each outline is one, except in a volume or in a model's corrected regions."""
    names = list(classes)
    if annotation.drawing and (as_objects or not (annotation.state or scan.is_volume)):
        numbers, values = annotation.filled(scan, legend)
        of_number = class_numbers(np.maximum(values, 0), classes.values())
        objects = Objects.from_numbered(numbers * (of_number > 0)[numbers], of_number, names)
    elif as_objects:
        objects = Objects.from_instances(np.maximum(annotation.read(scan, legend, True), 0), names[0])
    else:
        values = np.maximum(annotation.read(scan, legend, False), 0)
        objects = Objects.from_mask(class_numbers(values, classes.values()), names, scan.is_volume)
    return Outlined(scan, Intensity.of(scan), objects, unit_of(scan.spacing, unit))
