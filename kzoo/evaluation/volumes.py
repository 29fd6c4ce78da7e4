"""Sorts files that are known to be slices into volumes."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

_SLICE_NUMBER = re.compile(r"(?<![a-z])(slice|sl|z)[-_ ]?[0-9]+", re.IGNORECASE)


def volume_names(cases: Sequence[PurePosixPath], patients: Sequence[str]) -> list[str]:
    """Each slice's volume, for files known to be slices: one patient's, in one folder, alike but for a number."""
    together: dict[tuple[str, PurePosixPath], list[PurePosixPath]] = defaultdict(list)
    for case, patient in zip(cases, patients, strict=True):
        together[patient, case.parent].append(case)
    stems: dict[PurePosixPath, str] = {}
    for files in together.values():
        stems |= dict(zip(files, _without_slice_numbers([file.name for file in files]), strict=True))
    # A folder that holds one volume names it.
    volumes_in = Counter(parent for parent, _ in {(case.parent, stem) for case, stem in stems.items()})
    return [
        str(case.parent if case.parent.name and volumes_in[case.parent] == 1 else case.parent / (stems[case] or "all"))
        for case in cases
    ]


def _without_slice_numbers(names: list[str]) -> list[str]:
    if all(_SLICE_NUMBER.search(name) for name in names):
        return [_SLICE_NUMBER.sub("", name).strip("_-. ") for name in names]
    # Otherwise it is the last number, apart from an ending that all share, such as `_T2`.
    ending = os.path.commonprefix([name[::-1] for name in names]).rstrip("0123456789") if len(names) > 1 else ""
    return [re.sub("[0-9]+$", "", name[: len(name) - len(ending)]).strip("_-. ") for name in names]
