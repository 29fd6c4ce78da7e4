"""Refuses a header that claims more pixels than its file could hold."""

import gzip
import os
from pathlib import Path

from kzoo.core.errors import InputError

DEFLATE_RATIO = 1032  # the most bytes that one byte of gzip or zlib can stand for


def check_claim(path: Path, claimed_bytes: int, best_ratio: int = 1) -> None:
    """Decoders take the claimed memory before they find that the data is not there."""
    size = path.stat().st_size
    if claimed_bytes > size * best_ratio:
        raise _cut_short(path, claimed_bytes, size)


def check_gzip_claim(path: Path, claimed_bytes: int) -> None:
    """The same for a gzip file, which ends in its own unpacked length, modulo 2³²."""
    check_claim(path, claimed_bytes, DEFLATE_RATIO)
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == claimed_bytes % 2**32:
            return
    # A file that was packed in parts states only the last one's length. Seeking counts them all and keeps nothing.
    with gzip.open(path) as unpacked:
        size = unpacked.seek(claimed_bytes)
    if size < claimed_bytes:
        raise _cut_short(path, claimed_bytes, size)


def _cut_short(path: Path, claimed_bytes: int, size: int) -> InputError:
    """The error for either check."""
    return InputError(
        f"{path}: is cut short or damaged. Its header claims {claimed_bytes:,} bytes, but it has {size:,}."
    )
