"""Keeps a patient's files on one side of a split. It goes by their paths alone, and in doubt it merges them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import PurePosixPath

import numpy as np

from kzoo.core.errors import InputError, listing

_USUAL_SHARE = 0.1
_PATIENT = re.compile(
    r"(?<![a-z])(patient|pat|pt|case|subject|subj|sub|participant|donor|mouse|rat|animal)[-_ ]?[0-9]+"
    r"|TCGA[-_]\w\w[-_]\w{4}|(^|(?<=/))P[0-9]{3,}",
    re.IGNORECASE,
)
# A number after one of these counts something within a patient, or across patients.
_COUNTERS = (
    "slice|sl|z|frame|tile|patch|crop|aug|ch|channel|visit|session|ses|timepoint|tp|day|week|month|year"
    "|grade|stage|class|type|fold"
)
# These say what kind of image it is, not whose.
_KINDS = (
    "train(ing)?|val|valid(ation)?|test(ing)?|normal|abnormal|healthy|diseased?|sick|benign|malignant|tumou?rs?"
    "|cancer|lesions?|[a-z]{3,}oma|ne?aevus|nevus|[hl]gg|pos(itive)?|neg(ative)?|yes|no|control|ctrl|(un)?treated"
    "|(un)?infected|mutant|wild_?type|wt|ko|sham|vehicle|mild|moderate|severe|pre|post|before|after|baseline"
    "|follow_?up|left|right|axial|coronal|sagittal|flair|t[12](ce|w|c)?(?![0-9])|ct|mri?|(bright|dark)_?field"
    "|img|images?|photos?|dsc|real|synthetic|(class|type|grade|stage|group)[-_ ]?[a-z]{1,3}"
)
_NOT_A_PATIENT = re.compile(rf"(?<![a-z])(({_COUNTERS})[-_ ]?[0-9]+|({_KINDS})(?![a-z]))", re.IGNORECASE)
_SEPARATORS = "_-. "
_MOST_KINDS = 4  # more names than this, without numbers, are taken for patients'


@dataclass(frozen=True)
class Grouping:
    """Each file's patient, and how that was found.

    Attributes:
        groups: One for each file. Files with the same one stay together in a split.
        how: A phrase for the user, such as "by subfolder".
        are_doubtful: Whether the groups are a few plain words, which could as well be kinds of image.
    """

    groups: list[str]
    how: str
    are_doubtful: bool = False


def group_cases(cases: Sequence[PurePosixPath], group_by: str | None = None) -> Grouping:
    """Groups by `group_by`, else by a patient number, else by the first folder or number that tells files apart.

    Args:
        cases: Paths below the data folder, without suffixes.
        group_by: A regular expression whose first group, or whole match, names the patient; `"folder"` for
            each file's own folder; or `"image"`.
    """
    alone = Grouping([str(case) for case in cases], "by file")
    if group_by == "image":
        return alone
    if group_by == "folder":
        return Grouping([str(case.parent) for case in cases], "by subfolder")
    if group_by is not None:
        return Grouping(_matches(cases, group_by), f"by the pattern {group_by}")
    found = _by_patient_number(cases) or _by_layout(cases)
    if 1 < len(set(found.groups)) < len(cases):
        return found
    return replace(alone, how="by file, as no patients were found")


def _matches(cases: Sequence[PurePosixPath], pattern: str) -> list[str]:
    try:
        found = [re.search(pattern, case.name) or re.search(pattern, str(case)) for case in cases]
    except re.error as error:
        raise InputError(f"group_by={pattern!r} is not a regular expression: {error}") from None
    if missed := [case for case, match in zip(cases, found, strict=True) if not match]:
        raise InputError(f"group_by={pattern!r} does not match {listing(missed)}")
    return [match[1 if match.lastindex else 0] for match in found if match]


def _by_patient_number(cases: Sequence[PurePosixPath]) -> Grouping | None:
    """Groups by `patient7` or the like, wherever it stands in the path. The other files go by their layout."""
    named = {case: match[0] for case in cases if (match := _PATIENT.search(str(case)))}
    if len(set(named.values())) < 2:
        return None
    if others := [case for case in cases if case not in named]:
        named |= dict(zip(others, _by_layout(others).groups, strict=True))
    return Grouping(_spelt_alike([named[case] for case in cases]), "by the patient number in each path")


def _by_layout(cases: Sequence[PurePosixPath]) -> Grouping:
    names = [case.name for case in cases]
    by_name = [found or str(case) for found, case in zip(_identifiers(names), cases, strict=True)]
    levels = [(level, "by subfolder") for level in zip_longest(*(case.parent.parts for case in cases), fillvalue="")]
    # In `ann_7` the word may be the patient. In `lab_7_12` the first number is.
    has_one_number = all(len(re.findall("[0-9]+", _without_kinds(name))) < 2 for name in names)
    if has_one_number:
        levels.append((tuple(re.split("[0-9]", name)[0] for name in names), "by the name before its number"))

    doubtful = None
    for level, how in levels:
        identifiers = _identifiers(level)
        words = set(level) if not re.search("[0-9]", "".join(identifiers)) else set()
        if len(set(identifiers)) < 2 or any(word and not _without_kinds(word) for word in words):
            continue
        found = Grouping([own or name for own, name in zip(identifiers, by_name, strict=True)], how)
        if not 0 < len(words) <= _MOST_KINDS or all(len(re.split(r"[-_. ]", name)[-1]) == 1 for name in identifiers):
            return found
        doubtful = doubtful or replace(found, are_doubtful=True)
    # Below a few plain words, names such as `12_3` still tell the patients apart.
    has_patients = len(set(zip(by_name, (case.parent for case in cases), strict=True))) < len(cases)
    if doubtful and (has_one_number or not has_patients):
        return doubtful
    return Grouping(by_name, "by each name up to its first number that varies")


def _identifiers(texts: Sequence[str]) -> list[str]:
    """Each text without words for kinds of image, up to the first number in which the texts differ."""
    texts = [_without_kinds(text) for text in texts]
    shared = len(os.path.commonprefix(texts).rstrip("0123456789"))
    numbers = [re.compile("[0-9]+").search(text, shared) for text in texts]
    return _spelt_alike([text[: number.end()] if number else text for text, number in zip(texts, numbers, strict=True)])


def _without_kinds(text: str) -> str:
    return _NOT_A_PATIENT.sub("", text).strip(_SEPARATORS)


def _spelt_alike(names: Sequence[str]) -> list[str]:
    """One spelling for names that differ only in case, separators or leading zeros."""
    spellings: dict[tuple[str, ...], str] = {}
    words = (tuple(word.lstrip("0") for word in re.findall(r"[0-9]+|[^\W\d_]+", name.casefold())) for name in names)
    return [spellings.setdefault(key, name) for key, name in zip(words, names, strict=True)]


def validation_groups(
    grouping: Grouping, share: float | None, seed: int, classes: Sequence[Collection[int]] | None = None
) -> set[str]:
    """Whole patients who hold about `share` of the files, and never all of them.

    Args:
        share: None is a tenth, or nothing where there are too few patients to spare one.
        classes: Those in each file. Where it can, the split leaves an example of each class to train on.
    """
    if share is None:
        share = _USUAL_SHARE if _USUAL_SHARE * len(set(grouping.groups)) >= 1 else 0
    if not 0 <= share < 1:
        raise InputError(f"`validation_split` must be at least 0 and below 1. Received: {share}")
    if not share:
        return set()
    sizes = Counter(grouping.groups)
    if len(sizes) < 2:
        raise InputError(
            f"Cannot hold out validation data from one group ({grouping.how}). Add cases, or use validation_split=0."
        )
    if grouping.are_doubtful:
        option = "folder" if grouping.how == "by subfolder" else "'^[^0-9]+'"
        raise InputError(
            f"Are {listing(sizes)} patients, or kinds of image? To hold out whole ones as patients, use "
            f"--group-by {option}. To hold out single images, use --group-by image (group_by= in Python)."
        )
    owners: dict[int, set[str]] = defaultdict(set)
    for name, numbers in zip(grouping.groups, classes or (), strict=False):
        for number in numbers:
            owners[number].add(name)

    def leaves_every_class(held_out: set[str]) -> bool:
        return not any(names <= held_out for names in owners.values())

    chosen, missing = set[str](), share * len(grouping.groups)
    for name in np.random.default_rng(seed).permutation(sorted(sizes)).tolist():
        if sizes[name] < 2 * missing and len(chosen) < len(sizes) - 1 and leaves_every_class(chosen | {name}):
            chosen.add(name)
            missing -= sizes[name]
    return chosen or {min(sorted(sizes), key=lambda name: (not leaves_every_class({name}), sizes[name]))}
