"""Decides which images belong to one patient, and splits them accordingly."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from kzoo.errors import InputError, listing

SPLIT_FOLDERS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_PATIENT = re.compile(r"(?<![a-z])(patient|pat|case|subject|subj|sub)[-_ ]?[0-9]+", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(.*?)([0-9]+)[^0-9]*")


@dataclass(frozen=True)
class Grouping:
    """Each case's group, and how it was found.

    Attributes:
        groups: What a split keeps together. It errs on the wide side, since that costs little.
        volumes: What is scored as one volume, where that is sure enough.
    """

    groups: list[str]
    how: str
    volumes: list[str] | None


def group_cases(cases: Sequence[PurePosixPath], group_by: str | None = None) -> Grouping:
    """Groups by `group_by`, else by subfolder, else by names that look like a patient and a slice number.

    Args:
        cases: Paths below the data folder, without suffixes.
        group_by: A regular expression whose first group, or whole match, names the patient; or `"image"`.
    """
    alone = Grouping([str(case) for case in cases], "by file, as no patients were found", None)
    if group_by == "image":
        return replace(alone, how="by file")
    if group_by is not None:
        groups = _matches(cases, group_by)
        return Grouping(groups, f"by the pattern {group_by}", groups)
    folders = [[part for part in case.parent.parts if part.casefold() not in SPLIT_FOLDERS] for case in cases]
    if (depth := _patient_depth(folders)) is not None:
        groups = ["/".join(parts[: depth + 1]) or str(case) for parts, case in zip(folders, cases, strict=True)]
        return Grouping(groups, "by subfolder", [str(case.parent if case.parent.name else case) for case in cases])
    if all(named := [_PATIENT.search(case.name) for case in cases]):
        groups = [match[0].casefold() for match in named if match]
        if 1 < len(set(groups)) < len(groups):
            return Grouping(groups, "by the patient number in each name", groups)
    return _by_prefix(cases) or alone


def _matches(cases: Sequence[PurePosixPath], pattern: str) -> list[str]:
    try:
        found = [re.search(pattern, case.name) or re.search(pattern, str(case)) for case in cases]
    except re.error as error:
        raise InputError(f"group_by={pattern!r} is not a regular expression: {error}") from None
    if missed := [case for case, match in zip(cases, found, strict=True) if not match]:
        raise InputError(f"group_by={pattern!r} does not match {listing(missed)}")
    return [match[1 if match.lastindex else 0] for match in found if match]


def _patient_depth(folders: Sequence[Sequence[str]]) -> int | None:
    """The first level of folders that tells cases apart. Deeper ones, such as visits, stay together."""
    for depth in range(max(map(len, folders))):
        if len({tuple(parts[: depth + 1]) for parts in folders}) > 1:
            return depth
    return None


def _by_prefix(cases: Sequence[PurePosixPath]) -> Grouping | None:
    groups, numbers = [], defaultdict(list)
    for case in cases:
        match = _LAST_NUMBER.fullmatch(case.name)
        groups.append(match[1].rstrip("_-. ") if match else case.name)
        numbers[groups[-1]].append(int(match[2]) if match else 0)
    if not 1 < len(numbers) < len(cases):
        return None
    are_slices = all(len(run) > 1 and len(set(run)) == max(run) - min(run) + 1 for run in numbers.values())
    return Grouping(groups, "by the name before its last number", groups if are_slices else None)


def validation_groups(grouping: Grouping, share: float, seed: int) -> set[str]:
    """Whole groups that hold about `share` of the cases, and never all of them."""
    if not 0 <= share < 1:
        raise InputError(f"`validation_split` must be at least 0 and below 1. Received: {share}")
    if not share:
        return set()
    sizes = Counter(grouping.groups)
    if len(sizes) < 2:
        raise InputError(
            f"Cannot hold out validation data from one group ({grouping.how}). Add cases, or use validation_split=0."
        )
    chosen, missing = set[str](), share * len(grouping.groups)
    for group in np.random.default_rng(seed).permutation(sorted(sizes)).tolist():
        if sizes[group] < 2 * missing and len(chosen) < len(sizes) - 1:
            chosen.add(group)
            missing -= sizes[group]
    return chosen or {min(sorted(sizes), key=sizes.__getitem__)}
