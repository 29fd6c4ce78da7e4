"""Surveys a labelled folder before it is scored: its cases, its classes and its unit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kzoo.data.grouping import group_cases
from kzoo.data.labels import Labels, find_classes, picked_classes, shown
from kzoo.data.pairing import Pair, read_all
from kzoo.data.seen import Seen
from kzoo.errors import InputError
from kzoo.io.masks import labels_in
from kzoo.io.sources import Channels, natural_order
from kzoo.spec import ImageSpec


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
    values: list[int]
    is_seen: bool


def survey(
    pairs: Sequence[Pair],
    spec: ImageSpec,
    seen: Seen,
    *,
    labels: Labels | None,
    group_by: str | None,
    channels: Channels | None,
    spacing: Any,
) -> Survey:
    def inspect(pair: Pair) -> _File:
        scan, values = pair.read(spec, channels)
        axes = len(scan.with_spacing(spacing).spacing or ())
        return _File(pair, scan.grid, axes, labels_in(values), seen.has_pixels(scan))

    def is_public(pair: Pair) -> bool:
        return seen.has_name(pair.image.files[0].parent.name / pair.image.case)

    files = [file for file in read_all([pair for pair in pairs if not is_public(pair)], inspect) if not file.is_seen]
    if not files:
        raise InputError("The model was trained on every one of these cases. Score others, or use --include-trained.")
    cases, per = _cases(files, group_by)
    axes = (
        (file.spaced_axes, 3 if len(case) > 1 or file.grid[0] > 1 else 2) for case in cases.values() for file in case
    )
    kept = {file.pair for file in files}
    return Survey(
        {name: [file.pair for file in case] for name, case in cases.items()},
        per,
        _classes([file.values for file in files], spec, labels),
        all(known >= needed for known, needed in axes),
        [str(pair.image.case) for pair in pairs if pair not in kept],
    )


def _cases(files: Sequence[_File], group_by: str | None) -> tuple[dict[str, list[_File]], str]:
    files = sorted(files, key=lambda file: natural_order(str(file.pair.image.case)))
    grouping, groups = group_cases([file.pair.image.case for file in files], group_by), defaultdict(list)
    for file, group in zip(files, grouping.volumes or grouping.groups, strict=True):
        groups[group].append(file)
    has_volumes = any(file.grid[0] > 1 for file in files)
    can_stack = not has_volumes and all(len({file.grid for file in group}) == 1 for group in groups.values())
    if grouping.volumes and can_stack:
        return dict(groups), f"patient volume (grouped {grouping.how})"
    if group_by not in (None, "image") and not has_volumes:
        raise InputError(f"group_by={group_by!r} puts images of different sizes in one volume")
    return {str(file.pair.image.case): [file] for file in files}, "volume" if has_volumes else "image"


def _classes(per_mask: list[list[int]], spec: ImageSpec, labels: Labels | None) -> list[tuple[int, ...]]:
    present = set().union(*per_mask) - {0}
    numbered: list[tuple[int, ...]] = [(number,) for number in range(1, len(spec.classes) + 1)]
    if labels is None and spec.labels and not present.isdisjoint(value for values in spec.labels for value in values):
        return list(spec.labels)
    if labels is None and present <= set(range(len(numbered) + 1)):
        return numbered
    classes = find_classes([*per_mask, [0]], None) if labels is None else picked_classes(labels, {0, *present})
    if len(classes) != len(spec.classes):
        raise InputError(
            f"The masks hold the labels {shown(present)}, and the model outlines {', '.join(spec.classes)}. "
            "Say which labels count for each class with --labels."
        )
    return [classes[name] for name in spec.classes] if set(classes) == set(spec.classes) else list(classes.values())
