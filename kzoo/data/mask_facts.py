"""What the masks themselves show about their labels: how they are drawn, and where they lie."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import cv2
import numpy as np

from kzoo.io.masks import has_plateau, labels_in

MOST_GUESSED_CLASSES = 16
_MOST_PLANES = 16  # of a volume are looked at
_SIDE = 64  # masks are thinned to about this to find their labels' places
_OFF_CENTRE = 0.03  # of the side
_LEAST_PATIENTS = 5  # before a lone class's side is more than chance


@dataclass(frozen=True)
class MaskFacts:
    """One mask file. With more labels than can be classes, only `values` is filled.

    Attributes:
        values: Those present, with 0.
        thick: Those that are somewhere wider than an object's edge.
        marks: How many labels its slices hold, summed.
        pieces: The same for the labels' connected pieces.
        clumps: The same for the connected pieces of all labels together.
        places: Each label's share of the pixels, and its mean `(x, y)` from -0.5 to 0.5.
    """

    values: list[int]
    thick: frozenset[int] = frozenset()
    marks: int = 0
    pieces: int = 0
    clumps: int = 0
    places: dict[int, tuple[float, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: np.ndarray) -> "MaskFacts":
        """The facts of upright `(slices, height, width)` labels. Ignored pixels count as background."""
        labels = np.maximum(labels, 0) if labels.dtype.kind == "i" else labels
        values = labels_in(labels)
        objects = [value for value in values if value]
        if not 0 < len(objects) <= MOST_GUESSED_CLASSES:
            return cls(values)
        places = _places(labels, objects)
        if len(objects) == 1:
            count = _count_pieces(np.ascontiguousarray(labels[len(labels) // 2] > 0))
            return cls(values, frozenset(objects), min(count, 1), count, count, places)
        planes = [plane for plane in labels if plane.any()]
        shown = np.ascontiguousarray(planes[:: -(-len(planes) // _MOST_PLANES)])
        pieces = [_count_pieces(plane == value) for plane in shown for value in objects]
        thick = frozenset(value for value in objects if has_plateau(shown == value, 3))
        clumps = sum(_count_pieces(plane > 0) for plane in shown)
        return cls(values, thick, int(np.count_nonzero(pieces)), sum(pieces), clumps, places)


def _count_pieces(selected: np.ndarray) -> int:
    return cv2.connectedComponents(selected.view(np.uint8))[0] - 1


def _places(labels: np.ndarray, objects: list[int]) -> dict[int, tuple[float, np.ndarray]]:
    step = max(min(labels.shape[1:]) // _SIDE, 1)
    thinned = labels[:, step // 2 :: step, step // 2 :: step]
    places: dict[int, tuple[float, np.ndarray]] = {}
    for value in objects:
        selected = thinned == value
        if count := np.count_nonzero(selected):
            profiles = selected.sum((0, 1)), selected.sum((0, 2))
            middle = [profile @ (np.arange(len(profile)) + 0.5) / len(profile) / count for profile in profiles]
            places[value] = float(count / thinned.size), np.subtract(middle, 0.5)
    return places


def look_like_numbered_objects(masks: Sequence[MaskFacts]) -> bool:
    """Whether each label seems to be one object, rather than a class."""
    counts = [len(set(mask.values) - {0}) for mask in masks]
    marks, pieces, clumps = np.sum([(mask.marks, mask.pieces, mask.clumps) for mask in masks], 0)
    if max(counts) < 3 or pieces > 1.25 * marks:
        return False
    # Three or four organs are also one piece each, but they touch, or are all there each time.
    count_up = all(mask.values[-1] == count for mask, count in zip(masks, counts, strict=True))
    return max(counts) > 4 or bool(count_up and len(set(counts) - {0}) > 1 and clumps > 0.75 * marks)


def sided_axes(
    masks: Sequence[MaskFacts], patients: Sequence[str], classes: Sequence[Collection[int]]
) -> tuple[bool, bool]:
    """Whether the classes keep to their sides: left and right, and up and down."""
    places = [[_class_place(mask, values) for values in classes] for mask in masks]
    sided = np.zeros(2, bool)
    for first, second in combinations(range(len(classes)), 2):
        pairs = ((place[first], place[second]) for place in places)
        sided |= _agree([one - other for one, other in pairs if one is not None and other is not None])
    for number in range(len(classes)):
        by_patient = defaultdict(list)
        for patient, place in zip(patients, places, strict=True):
            if (own := place[number]) is not None:
                by_patient[patient].append(own)
        if len(by_patient) >= _LEAST_PATIENTS:
            sided |= _agree([np.mean(own, 0) for own in by_patient.values()])
    return bool(sided[0]), bool(sided[1])


def _class_place(mask: MaskFacts, values: Collection[int]) -> np.ndarray | None:
    found = [place for value, place in mask.places.items() if value in values]
    return np.average([middle for _, middle in found], 0, [share for share, _ in found]) if found else None


def _agree(offsets: list[np.ndarray]) -> np.ndarray:
    """For x and y, whether nearly all the offsets point the same way."""
    if not offsets:
        return np.zeros(2, bool)
    return np.maximum(np.greater(offsets, _OFF_CENTRE).mean(0), np.less(offsets, -_OFF_CENTRE).mean(0)) >= 0.9
