"""A mask or a file of outlines, read as labels on its image's grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from kzoo.annotations.filling import fill
from kzoo.annotations.reading import ReadDrawing, read_drawing
from kzoo.core.errors import InputError
from kzoo.data.legend import IGNORED, Legend
from kzoo.io import Scan, Source, read_mask
from kzoo.io.masks import WHITES, has_plateau, labels_in
from kzoo.io.sources import DICOM_SUFFIXES, source_of, suffix_of
from kzoo.records.identity import labels_digest


@dataclass(frozen=True)
class Annotation:
    """One form of one image's labels.

    Attributes:
        drawing: Reads its outlines. A mask has none.
        state: For a file among `segment`'s results, whether it is as kzoo wrote it. kzoo 0.1 left that unknown.
        classes: For such a file, the classes of the model that made it.
        is_numbered: For such a file, whether that model told touching objects apart.
        original: For such a file, the `labels_digest` of what the model outlined.
    """

    source: Source
    drawing: ReadDrawing | None = field(default=None, compare=False)
    state: Literal["untouched", "edited", "unknown"] | None = None
    classes: tuple[str, ...] = ()
    is_numbered: bool = False
    original: str = ""

    @classmethod
    def of(cls, path: Path) -> "Annotation":
        """A file as a mask if it is a picture or NIfTI, and otherwise as outlines."""
        is_mask = suffix_of(path) not in ("", *DICOM_SUFFIXES)
        return cls(source_of(path), None if is_mask else partial(read_drawing, [path]))

    def read(self, scan: Scan, legend: Legend, as_objects: bool) -> np.ndarray:
        """`(slices, height, width)` values of classes or numbers of objects, with `IGNORED` where there is none."""
        if not self.drawing:
            return self._mask(scan, legend, as_objects)
        numbers, values = self.filled(scan, legend, as_objects)
        table = np.where(values > 0, np.arange(len(values)), values) if as_objects else values
        return (table.astype(np.uint8) if 0 <= table.min() <= table.max() < 256 else table)[numbers]

    def filled(self, scan: Scan, legend: Legend, as_objects: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The label image of its outlines, and the value of each of that image's numbers."""
        assert self.drawing
        drawing = self.drawing()
        try:
            kept = [shape for shape in drawing.shapes if legend.drawn_value(shape) is not None]
            numbers, shapes = fill(replace(drawing, shapes=kept), scan)
        except InputError as error:
            raise InputError(f"{self.source.files[0]}: {error}") from None
        values = np.full(max(shapes, default=0) + 1, IGNORED if legend.sparse else 0, np.int32)
        for number, shape in shapes.items():
            values[number] = IGNORED if as_objects and shape.is_crowd else legend.drawn_value(shape) or 0
        return numbers, values

    def _mask(self, scan: Scan, legend: Legend, as_objects: bool) -> np.ndarray:
        stored = read_mask(self.source).on_grid_of(scan)[..., 0]
        labels = stored
        if self.classes and not (as_objects and self.is_numbered):
            labels = self._renumbered(stored, legend)
        if legend.ignore or legend.sparse:
            is_ignored = np.isin(stored, [*legend.ignore, *[0] * legend.sparse])
            labels = np.where(is_ignored, np.int32(IGNORED), np.where(stored == legend.background, 0, labels))
        return labels

    def _renumbered(self, stored: np.ndarray, legend: Legend) -> np.ndarray:
        """A result's mask with the folder's values for its model's classes. One class is saved as white."""
        labels = np.zeros(stored.shape, np.uint8)
        for value in set(labels_in(stored)) - {0, legend.background, *legend.ignore}:
            # An editor's brush paints 1, or the next free number, whatever the mask held.
            number = 1 if len(self.classes) == 1 else value
            if number > len(self.classes):
                known = ", ".join(f"{name} = {index}" for index, name in enumerate(self.classes, 1))
                hint = " To leave those pixels out, use --ignore." if value in WHITES else ""
                raise InputError(f"{self.source}: is painted with {value}, but its classes are {known}.{hint}")
            labels[stored == value] = legend.value_of(self.classes[number - 1])
        return labels


def deciding(annotations: Sequence[Annotation], scan: Scan, legend: Legend, as_objects: bool) -> Annotation:
    """The one that counts: what a person made or edited, before what a model wrote. Several such must agree."""
    others = [one for one in annotations if one.state != "untouched"]
    if len(others) < 2:
        return (others or annotations)[0]
    labels = {one: one.read(scan, legend, as_objects) for one in others}
    digests = {one: labels_digest(labels[one], as_objects) for one in others}
    # An editor may have saved a file again without changing its pixels.
    first, *rest = [one for one in others if digests[one] != one.original] or others[:1]
    for other in rest:
        # Tools fill an outline's edge in different ways, and only results share their values.
        has_moved = has_plateau((labels[first] > 0) != (labels[other] > 0), 3)
        if has_moved or (first.original and other.original and digests[first] != digests[other]):
            raise InputError(
                f"{first.source.files[0]} and {other.source.files[0]} outline {scan.name} differently. "
                "Move away the one that should not count."
            )
    return first
