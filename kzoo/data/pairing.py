"""Pairs images with their masks or outlines."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, listing
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.core.workers import overlapped
from kzoo.data.annotation import Annotation, deciding
from kzoo.data.labels import Labels, picked_classes
from kzoo.data.layouts import Description, Part, part_of
from kzoo.data.legend import Legend, as_sequence, named_values
from kzoo.data.matching import Matched, match_up
from kzoo.data.mismatches import refuse_mismatches
from kzoo.io import Scan, Source, read_scan
from kzoo.io.masks import parse_label
from kzoo.io.sources import Channels, describe_passed_over

Ignore = int | str | Sequence[int | str]


@dataclass(frozen=True)
class Pair:
    """An image or volume, and its mask or outlines.

    Attributes:
        annotations: The forms that its labels have. A folder of results has several.
        legend: What the folder's values and names stand for.
    """

    image: Source
    annotations: tuple[Annotation, ...]
    legend: Legend = field(default_factory=Legend, compare=False)

    @property
    def mask(self) -> Source:
        """The file of its mask or outlines; of several, one that a person made or edited."""
        return min(self.annotations, key=lambda annotation: annotation.state == "untouched").source

    @property
    def part(self) -> Part:
        """Its place in the folder's own split."""
        return part_of(self.image)

    def read(self, spec: ImageSpec, channels: Channels | None = None) -> tuple[Scan, np.ndarray]:
        """The scan, and `(slices, height, width)` labels on its grid, with -1 where a pixel is to be ignored."""
        scan = read_scan(self.image, spec, channels)
        return scan, self.labels_on(scan, as_objects=spec.task == "instances")

    def labels_on(self, scan: Scan, as_objects: bool) -> np.ndarray:
        """The labels alone. Outlines are filled with their classes' values or, `as_objects`, with numbers."""
        return deciding(self.annotations, scan, self.legend, as_objects).read(scan, self.legend, as_objects)


Folder = AnyPath | Sequence[Pair]


def find_pairs(
    folder: AnyPath,
    channels: Channels | None = None,
    *,
    labels: Labels | None = None,
    ignore: Ignore = (),
    sparse: bool = False,
    edited_only: bool = False,
) -> list[Pair]:
    """Every image below `folder` with its mask or outlines. Lists all missing and ambiguous partners in one error.

    Labels lie in `masks/` or `labels/` beside `images/`, or beside their images. There a mask's name ends in `_mask`,
    `_masks`, `_segmentation`, `_seg`, `_lesion`, `_label`, `_gt` or `-d`. Either layout may be nested. A folder that
    `segment` wrote stands for its inputs, and an edited file there counts before the others.

    Args:
        channels: As in `from_folder`, and so are `labels`, `ignore` and `sparse`.
        edited_only: Leave out the results of `segment` that nobody has corrected.

    Example:
        >>> pair = kzoo.data.find_pairs("my_scans/")[0]
        >>> scan, labels = pair.read(kzoo.ImageSpec())
        >>> labels.shape
        (1, 64, 64)
    """
    matched = match_up(Path(folder), channels)
    _pass_over_unlabelled(matched, edited_only)
    refuse_mismatches(Path(folder), matched)
    if matched.passed_over:
        log.warning("%s", describe_passed_over(matched.passed_over))
    forms = list(matched.labels.values())
    if untouched := sum(all(one.state == "untouched" for one in own) for own in forms):
        advice = "To leave those out, use --edited-only."
        log.warning("%d of %d images have a model's outlines that nobody has edited. %s", untouched, len(forms), advice)
    legend = legend_of(forms, matched.description, labels, ignore, sparse)
    return [Pair(image, tuple(own), legend) for image, own in matched.labels.items()]


def pairs_in(folder: Folder, channels: Channels | None, **options: Any) -> list[Pair]:
    """`find_pairs`, unless that has been called already."""
    if isinstance(folder, str | PathLike):
        return find_pairs(folder, channels, **options)
    if not folder:
        raise InputError("There are no pairs of images and labels")
    return list(folder)


def _pass_over_unlabelled(matched: Matched, edited_only: bool) -> None:
    """A test set often comes without labels. With outlines, so do the images that nobody has got to yet."""
    forms = [form for own in matched.labels.values() for form in own]
    may_be_unfinished = bool(forms) and all(form.drawing or form.state for form in forms) and not matched.lone
    for image, own in list(matched.labels.items()):
        if edited_only and own and all(form.state == "untouched" for form in own):
            del matched.labels[image]
        elif not own and forms and (may_be_unfinished or part_of(image) == "test"):
            del matched.labels[image]
            matched.passed_over[image.files[0]] = "without labels"
    if edited_only and forms and not matched.labels:
        raise InputError("None of the results has been edited. Correct some, or leave out --edited-only.")


def legend_of(
    forms: Sequence[Sequence[Annotation]],
    description: Description,
    labels: Labels | None = None,
    ignore: Ignore = (),
    sparse: bool = False,
) -> Legend:
    """The key to some images' labels. It reads their outlines, for the names of the classes."""
    classes = dict.fromkeys(name for own in forms for form in own for name in form.classes)
    # Outlines that are only compared with a mask, or are as a model wrote them, bring no class of their own.
    drawn = [form for own in forms for form in own if form.drawing and (own[0].drawing or form.state)]
    drawn = [form for form in drawn if form.state != "untouched"]
    names: set[str | None] = set()
    skipped: Counter[str] = Counter()
    for own, marks in read_all(drawn, _names_in, "files of outlines"):
        names, skipped = names | own, skipped + marks
    if skipped:
        log.warning(
            "Passed over marks that outline nothing: %s.", listing(f"{n} {kind}" for kind, n in skipped.items())
        )
    values = named_values(description.names or dict(enumerate(classes, 1)), names)
    has_picks = labels is not None and not isinstance(labels, str)
    picked = picked_classes(labels, None, values).values() if labels and has_picks else None
    return Legend(
        values,
        None if picked is None else frozenset(value for chosen in picked for value in chosen),
        (*description.ignore, *map(parse_label, as_sequence(ignore))),
        sparse,
        background=1 if sparse and not has_picks else None,
    )


def _names_in(annotation: Annotation) -> tuple[set[str | None], Counter[str]]:
    assert annotation.drawing
    drawing = annotation.drawing()
    return {shape.name for shape in drawing.shapes}, drawing.skipped


def training_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that are not in the folder's own test set."""
    kept = [pair for pair in pairs if pair.part != "test"]
    if not any(pair.part == "train" for pair in kept):
        raise InputError(
            f"{pairs[0].image} and all other images are in test or validation folders, so none is left to train on."
        )
    if len(kept) < len(pairs):
        log.info("Left out the folder's own test set: %d images.", len(pairs) - len(kept))
    return kept


def scored_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """The folder's own test set, or else its validation set, or else all pairs."""
    for part in ("test", "validation"):
        if 0 < len(kept := [pair for pair in pairs if pair.part == part]) < len(pairs):
            log.info("Scoring the folder's own %s set: %d of %d images.", part, len(kept), len(pairs))
            return kept
    return list(pairs)


def read_all[Job, Read](jobs: Sequence[Job], read: Callable[[Job], Read], called: str = "pairs") -> list[Read]:
    """`read` of every pair. Lists all those that cannot be used in one error."""

    def attempt(job: Job) -> Read | InputError:
        try:
            return read(job)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the pixels

    outcomes = list(overlapped(attempt, jobs))
    if problems := [f"\n  {outcome}" for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(
            f"{len(problems)} of {len(jobs)} {called} cannot be used:{listing(dict.fromkeys(problems), 20)}"
        )
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def fingerprint(scan: Scan) -> str:
    """Tells an image by its pixels, whatever its file is called."""
    return hashlib.sha256(np.ascontiguousarray(scan.pixels).data).hexdigest()[:12]
