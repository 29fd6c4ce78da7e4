"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

AnyPath: TypeAlias = str | PathLike[str]


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A hidden file to write, with `path`'s suffixes, that takes its place when the block ends."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}{''.join(path.suffixes[-2:])[-20:]}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: AnyPath, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: AnyPath, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "replace"))
