"""A finished tile's file. Runs that were killed go on from these."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import replacing

# What a part holds, unless its tile has more to say. Its objects count from 1, and its fragments go on from there.
_EMPTY = {
    "outlines": b"",  # see `kzoo.slides.lines`, also for the next four
    "rows": b"",
    "areas": np.zeros(0),
    "longest": 0.0,
    "centres": np.zeros((0, 2)),
    "runs": np.zeros((0, 4), np.int32),  # each run of pixels: its object or fragment, row, start and stop
    "picture": np.zeros((0, 0, 3), np.uint8),  # the core, at the overview's scale
    "agreement": np.zeros(4),
    "novelty": np.nan,
    "damaged": np.zeros((0, 4), int),  # windows
    # Of regions that a seam cuts; see `kzoo.slides.joining`.
    "points": np.zeros((0, 2)),
    "stretches": np.zeros((0, 3), int),
    "fragments": np.zeros((0, 0)),
}


def write_part(path: Path, **content: Any) -> None:
    """Saves a part whole, or not at all."""
    arrays: Any = {
        name: np.frombuffer(one, np.uint8) if isinstance(one, bytes) else one
        for name, one in (_EMPTY | content).items()
    }
    with replacing(path) as draft:
        np.savez(draft, **arrays)


def read_part(path: Path, *names: str) -> list[Any]:
    """Some of what a part holds."""
    with np.load(path) as part:
        return [part[name].tobytes() if isinstance(_EMPTY[name], bytes) else part[name] for name in names]


def is_finished(path: Path) -> bool:
    """Whether a part is there and sound, and all of its tile could be read."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None and not len(read_part(path, "damaged")[0])
    except (OSError, zipfile.BadZipFile):
        return False
