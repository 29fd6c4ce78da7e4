"""The one rule for output files: replace or delete a file only if its bytes are what kzoo wrote."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from kzoo.core.atomic import draft_for, places_beside


def _inside(file: str) -> str:
    if not file or "\0" in file or Path(file).anchor or ".." in Path(file).parts:
        raise ValueError("not a path inside the output folder")
    return file


type RelativePath = Annotated[str, AfterValidator(_inside)]
# For each file below the output folder, the SHA-256 of what kzoo wrote there: two while it is being replaced.
type Written = dict[RelativePath, list[str]]
type Writer = Callable[[Path], None]


class Draft(NamedTuple):
    """A finished output under a hidden name."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Kept:
    """A file that was left as it is, and where its new version went, if there is one."""

    path: Path
    is_edited: bool
    new: Path | None = None

    def __str__(self) -> str:
        why = "has been edited" if self.is_edited else "is not known to be kzoo's own"
        return f"Kept {self.path}, which {why}." + (f" The new result is {self.new}" if self.new else "")


def files_in(path: Path) -> list[Path]:
    """A file itself, or those of a folder such as an OME-Zarr, without what a file browser leaves in it."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file() and file.name not in (".DS_Store", "Thumbs.db"))


def digest_of(path: Path, strict: bool = False) -> str:
    """The SHA-256 of a file or a folder. For what cannot be read it is "" or, if `strict`, an error."""
    try:
        if path.is_dir():
            parts = [(file.relative_to(path).as_posix(), digest_of(file, strict)) for file in files_in(path)]
            return hashlib.sha256(ascii(parts).encode()).hexdigest()
        if strict or path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        if strict:
            raise
    return ""


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there. A folder is hidden first, so that a kill leaves no half of it."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(draft_for(path)))
    else:
        path.unlink(missing_ok=True)


def write_drafts(stem: Path | str, writers: Mapping[str, Writer]) -> dict[str, Draft]:
    """Has each writer write a hidden draft for `stem` plus its key. If one fails, none is left."""
    paths = {ending: draft_for(Path(f"{stem}{ending}")) for ending in writers}
    with ExitStack() as undo:
        for ending, writer in writers.items():
            undo.callback(remove, paths[ending])
            writer(paths[ending])
        drafts = {ending: Draft(path, digest_of(path)) for ending, path in paths.items()}
        undo.pop_all()
    return drafts


@contextmanager
def placing(drafts: Mapping[str, Draft]) -> Iterator[Mapping[str, Draft]]:
    """Removes the drafts that have not been placed when the block ends."""
    try:
        yield drafts
    finally:
        for draft in drafts.values():
            remove(draft.path)


def place(
    out: Path,
    drafts: Mapping[str, Draft],
    written: Written,
    note: Callable[[Written], None],
    inputs: Collection[str] = (),
) -> tuple[Written, list[Kept]]:
    """Puts drafts in place of what was written before. Call it with the folder locked.

    Args:
        out: The output folder.
        drafts: By the file that each is meant to be. Where that must stay, the draft goes beside it.
        written: What kzoo wrote before. Of that, what has no draft is deleted unless it was edited.
        note: Saves both the old and the new hashes before any file changes, so that a kill leaves none unknown.
        inputs: The real paths of files that are never touched.

    Returns:
        What is now written, and the files that were kept.
    """

    def is_free(path: Path, new_digest: str | None = None) -> bool:
        if not os.path.lexists(path):
            return True
        known = [*written.get(path.relative_to(out).as_posix(), ()), new_digest]
        return os.path.realpath(path) not in inputs and digest_of(path) in known

    moves: dict[str, Draft] = {}
    kept: dict[str, Kept] = {}
    for file, draft in drafts.items():
        wanted = out / file
        target = next(path for path in chain([wanted], places_beside(wanted)) if is_free(path, draft.digest))
        moves[target.relative_to(out).as_posix()] = draft
        if target != wanted:
            kept[file] = Kept(wanted, bool(written.get(file)), target)
    left = [file for file in written if file not in moves]
    stale = [file for file in left if is_free(out / file)]
    edited = {file: written[file] for file in left if file not in stale}

    note(written | {file: [*written.get(file, ()), draft.digest] for file, draft in moves.items()})
    for file, draft in moves.items():
        if draft.path.is_dir():
            remove(out / file)
        draft.path.replace(out / file)
    for file in stale:
        remove(out / file)
    now = edited | {file: [draft.digest] for file, draft in moves.items()}
    return now, [*kept.values(), *(Kept(out / file, bool(written[file])) for file in edited if file not in kept)]
