"""An output folder's record of what was made from what, so that runs resume and replace only their own files."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from kzoo.errors import InputError
from kzoo.io.atomic import write_text
from kzoo.io.sources import OUTPUT_MARKER, folded

Entry = dict[str, Any]


def claim_folder(out: Path, inputs: Sequence[Path], summaries: Sequence[str], own: str) -> None:
    """Makes sure that `out` can take results without mixing them into inputs or replacing a user's files.

    Args:
        summaries: The names of files that are written for the whole folder.
        own: The name of the hidden folder which shows that this command wrote those before.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; the output must be a folder")
    is_new = not out.exists() or not any(out.iterdir())
    for folder in (path.resolve() for path in inputs if path.is_dir()):
        is_kept_apart = out.resolve() != folder and (is_new or (out / OUTPUT_MARKER).exists())
        if out.resolve().is_relative_to(folder) and not is_kept_apart:
            raise InputError(f"{out}: results would mix with the inputs. Choose a new folder.")
    if not (out / own).exists() and (taken := [name for name in summaries if (out / name).exists()]):
        raise InputError(f"{out / taken[0]}: exists and was not written by this command. Choose another folder.")
    if is_new:
        (out / OUTPUT_MARKER).mkdir(parents=True, exist_ok=True)
    (out / own).mkdir(exist_ok=True)


class Ledger:
    """One small file for each input: its state, its outputs, its measurements and its part of the report."""

    FOLDER = ".kzoo-segment"

    def __init__(self, out: Path) -> None:
        self.folder = out / self.FOLDER

    def _path(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(folded(name).encode(errors='replace')).hexdigest()[:32]}.json"

    def read(self, name: str) -> Entry:
        return _load(self._path(name))

    def write(self, name: str, entry: Entry) -> None:
        write_text(self._path(name), json.dumps(entry | {"name": name}))

    def locked(self) -> AbstractContextManager[Any]:
        """Keeps other processes' `locked` blocks waiting."""
        from filelock import FileLock

        return FileLock(self.folder / "lock")

    def finished(self) -> Iterator[Entry]:
        """Every finished entry, one at a time, in no particular order."""
        entries = (_load(path) for path in self.folder.glob("[0-9a-f]*.json"))
        return (entry for entry in entries if "signature" in entry)


def _load(path: Path) -> Entry:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
