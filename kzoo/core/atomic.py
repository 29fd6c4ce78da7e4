"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path

type AnyPath = str | PathLike[str]
_DRAFT = ".kzoo-draft-"


def draft_for(path: Path) -> Path:
    """A new hidden name beside `path`, with its suffixes. Makes the folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{_DRAFT}{secrets.token_hex(6)}{''.join(path.suffixes[-2:])[-20:]}")


def places_beside(path: Path) -> Iterator[Path]:
    """Where a new version of a file that must stay can go: `a.new.png`, `a.new2.png` and so on."""
    suffix = next((double for double in (".nii.gz", ".ome.zarr") if path.name.endswith(double)), path.suffix)
    for number in count(1):
        yield path.with_name(f"{path.name.removesuffix(suffix)}.new{number if number > 1 else ''}{suffix}")


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A hidden file to write, with `path`'s suffixes, that takes its place when the block ends."""
    path = Path(path)
    if path.name.startswith(_DRAFT):  # nobody sees it yet, and whoever named it will place or remove it
        yield path
        return
    draft = draft_for(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: AnyPath, content: bytes) -> None:
    """Writes a whole file, or leaves the old one."""
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_text(path: AnyPath, text: str) -> None:
    """As `write_bytes`, in UTF-8."""
    write_bytes(path, text.encode("utf-8", "replace"))
