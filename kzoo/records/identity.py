"""Tells inputs apart: by where they are, and by what they hold."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from kzoo.io import Source
from kzoo.records.keeping import digest_of, files_in


class Origin(NamedTuple):
    """Where an input is.

    Attributes:
        paths: The absolute path of each channel's first file.
        is_series: Whether more files follow those.
        frames: Which frames of the file it takes, if not all.
    """

    paths: Annotated[tuple[str, ...], Field(min_length=1)]
    is_series: bool = False
    frames: tuple[int, ...] | None = None

    @classmethod
    def of(cls, source: Source) -> "Origin":
        """A source's origin. Links are not followed, so it lies below the folder in which it was found."""
        parts = list(source.parts.values()) or [source]
        paths = tuple(os.path.abspath(part.files[0]) for part in parts)  # noqa: PTH100
        return cls(paths, len(source.files) > len(parts), source.frames)

    def exists(self) -> bool:
        """Whether its files are still there."""
        return all(map(os.path.exists, self.paths))


def stamp_of(source: Source) -> str:
    """Changes with the files' sizes and times, and so says when their content must be looked at again."""
    states = (file.stat() for path in source.files for file in files_in(path))
    return fingerprint([(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states])


def content_of(source: Source) -> str:
    """The same for the same bytes, whatever the files are called."""
    if source.parts:
        return fingerprint([(channel, content_of(part)) for channel, part in sorted(source.parts.items())])
    # A file of many scenes is read once, not once for each.
    digests = _kept_digests(source.files, stamp_of(source)) if source.frames else _digests(source.files)
    return fingerprint([digests, source.frames])


def _digests(paths: tuple[Path, ...]) -> list[str]:
    return sorted(digest_of(path, strict=True) for path in paths)


@lru_cache(maxsize=8)
def _kept_digests(paths: tuple[Path, ...], stamp: str) -> list[str]:
    return _digests(paths)


def labels_digest(labels: np.ndarray, as_objects: bool) -> str:
    """The same for the same `(slices, height, width)` classes, or for the same objects under any numbers."""
    digest = hashlib.sha256()
    for plane in labels:
        parts = (plane > 0, plane[1:] != plane[:-1], plane[:, 1:] != plane[:, :-1]) if as_objects else (plane,)
        for part in parts:
            digest.update(np.packbits(part).data if as_objects else np.ascontiguousarray(part, np.uint8).data)
    return digest.hexdigest()[:32]


def fingerprint(value: object) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
