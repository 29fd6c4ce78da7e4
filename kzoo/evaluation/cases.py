"""Surveys a labelled folder before it is scored: its cases, its classes and its unit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kzoo.core.errors import InputError, listing
from kzoo.core.spec import ImageSpec
from kzoo.data.grouping import group_cases
from kzoo.data.labels import Labels, find_classes, picked_classes, shown
from kzoo.data.mask_facts import MaskFacts
from kzoo.data.object_masks import check_numbered
from kzoo.data.pairing import Pair, read_all
from kzoo.data.training_cases import TrainingCases
from kzoo.evaluation.volumes import volume_names
from kzoo.io.sources import Channels, natural_order
from kzoo.tasks import task_of


@dataclass(frozen=True)
class Survey:
    """What a folder holds.

    Attributes:
        cases: Each case's files: one, or a patient's slices in order.
        classes: The mask values of each of the model's classes.
        is_calibrated: Whether every case has a spacing along each of its axes.
    """

    cases: dict[str, list[Pair]]
    per: str
    classes: list[tuple[int, ...]]
    is_calibrated: bool
    left_out: list[str]


@dataclass(frozen=True)
class _File:
    pair: Pair
    grid: tuple[int, ...]
    spaced_axes: int
    mask: MaskFacts
    was_trained_on: bool


def survey(
    pairs: Sequence[Pair],
    spec: ImageSpec,
    trained_on: TrainingCases,
    *,
    labels: Labels | None,
    group_by: str | None,
    channels: Channels | None,
    spacing: Any,
    volume: bool | None,
) -> Survey:
    """Reads every pair once, to find the cases to score. The options are `evaluate`'s."""

    def inspect(pair: Pair) -> _File:
        scan, values = pair.read(spec, channels)
        axes = len(scan.with_spacing(spacing).spacing or ())
        return _File(pair, scan.grid, axes, MaskFacts.of(values), trained_on.has_pixels(scan))

    def is_public(pair: Pair) -> bool:
        return trained_on.has_name(pair.image.files[0].parent.name / pair.image.case)

    files = [
        file for file in read_all([pair for pair in pairs if not is_public(pair)], inspect) if not file.was_trained_on
    ]
    if not files:
        raise InputError("The model was trained on every one of these cases. Score others, or use --include-trained.")
    # A distance between slices, or a pattern for patients, is the user's word that these are slices.
    if volume is None and (np.size(spacing) == 3 or group_by not in (None, "image")):
        volume = True
    cases, per = _cases(files, group_by, volume, spec)
    axes = (
        (file.spaced_axes, 3 if len(case) > 1 or file.grid[0] > 1 else 2) for case in cases.values() for file in case
    )
    kept = {file.pair for file in files}
    return Survey(
        {name: [file.pair for file in case] for name, case in cases.items()},
        per,
        _classes(files, spec, labels),
        all(known >= needed for known, needed in axes),
        [str(pair.image.case) for pair in pairs if pair not in kept],
    )


def _cases(
    files: Sequence[_File], group_by: str | None, volume: bool | None, spec: ImageSpec
) -> tuple[dict[str, list[_File]], str]:
    """Each case's files, and what a case is. Files are stacked on the user's or the preset's word, never by name."""
    files = sorted(files, key=lambda file: natural_order(str(file.pair.image.case)))
    names = [file.pair.image.case for file in files]
    grouping = group_cases(names, group_by)
    alone = {str(name): [file] for name, file in zip(names, files, strict=True)}
    if any(file.grid[0] > 1 for file in files):
        return alone, "volume"
    keys = grouping.groups if group_by else volume_names(names, grouping.groups)
    # Numbered photographs also share a name, but then each number was taken for another patient.
    has_patients = len(set(keys)) == len(set(zip(keys, grouping.groups, strict=True))) < len(files)
    if group_by == "image" or not (volume or (volume is None and spec.volumetric and has_patients)):
        return alone, "image"
    if not has_patients and not group_by:
        keys = volume_names(names, [""] * len(names))
    volumes = defaultdict(list)
    for file, key in zip(files, keys, strict=True):
        volumes[key].append(file)
    if uneven := [key for key, slices in volumes.items() if len({file.grid for file in slices}) > 1]:
        if volume:
            raise InputError(f"{listing(uneven)}: images of different sizes are not one volume. Use --no-volume.")
        return alone, "image"
    if len(volumes) == len(files):
        return alone, "image"
    return dict(volumes), f"patient volume (grouped {grouping.how})" if has_patients else "volume of numbered slices"


def _classes(files: Sequence[_File], spec: ImageSpec, labels: Labels | None) -> list[tuple[int, ...]]:
    masks, names = [file.mask for file in files], files[0].pair.legend.names
    present = {value for mask in masks for value in mask.values} - {0}
    if task_of(spec).numbers_objects:
        check_numbered([file.pair for file in files], masks, labels)
        return []
    if labels is None and names and present <= names.keys():
        by_name = [tuple(v for v, name in names.items() if name.casefold() == own.casefold()) for own in spec.classes]
        if present <= {value for values in by_name for value in values}:
            return by_name
        # Outlines have no values of their own that could match the model's.
        if any(file.pair.annotations[0].drawing for file in files) and max(len(present), len(spec.classes)) > 1:
            raise InputError(
                f"The outlines have the classes {listing(names[value] for value in sorted(present))}, and the model "
                f"{listing(spec.classes)}. Say which count for each, as in "
                f"--labels {spec.classes[0]}={names[min(present)]}."
            )
        if len(present) == len(spec.classes) == 1:
            return [tuple(present)]
    numbered: list[tuple[int, ...]] = [(number,) for number in range(1, len(spec.classes) + 1)]
    if labels is None and spec.labels and not present.isdisjoint(value for values in spec.labels for value in values):
        return list(spec.labels)
    if labels is None and present <= set(range(len(numbered) + 1)):
        return numbered
    classes = (
        picked_classes(labels, {0, *present, *names}, names) if labels else find_classes([*masks, MaskFacts([0])], None)
    )
    if len(classes) != len(spec.classes):
        raise InputError(
            f"The masks hold the labels {shown(present)}, and the model outlines {', '.join(spec.classes)}. "
            "Say which labels count for each class with --labels."
        )
    return [classes[name] for name in spec.classes] if set(classes) == set(spec.classes) else list(classes.values())
