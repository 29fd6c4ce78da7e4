"""Reads a folder that `segment` wrote as labels for its inputs, and tells which of its files were edited."""

import os
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from kzoo.data.annotation import Annotation
from kzoo.data.outline_files import match_outlines
from kzoo.io.sources import Source, source_of, suffix_of
from kzoo.records.identity import content_of, stamp_of
from kzoo.records.keeping import digest_of
from kzoo.records.ledger import EARLIER, Ledger, Record, records_folder


class Results(NamedTuple):
    """The forms of each record's result, by its name; and added files of outlines that fit no input."""

    annotations: dict[str, list[Annotation]]
    lone: list[Annotation]


def holds_results(folder: Path) -> bool:
    """Whether `segment` has written into a folder."""
    return records_folder(folder, "segment").is_dir()


def current_records(out: Path) -> list[Record]:
    """The records of the results in a folder, without those that had to make way for others."""
    return [record for record in Ledger(records_folder(out, "segment")).peek() if not record.is_set_aside]


def input_of(record: Record, out: Path) -> Source:
    """The input that a result was made from. It has a `problem` if that is gone or has changed."""
    source = record.source(out)
    if not all(map(Path.exists, source.files)):
        return replace(source, problem=f"is gone, and {out / record.name} was made from it. Put it back")
    if record.content and record.stamp != stamp_of(source) and record.content != content_of(source):
        return replace(source, problem=f"has changed since {out / record.name} was made from it. Segment it again")
    return source


def read_results(out: Path, records: Sequence[Record], names: Container[str] | None = None) -> Results:
    """The masks and outlines that kzoo wrote and that an editor has added: of all records, or of those with `names`."""
    written = {out / file for record in records for file in record.outputs}
    added = [path for path in _files_in(out) if path not in written]
    # An added file is named after the result, wherever its input lies.
    stand_ins = {replace(record.source(out), name=PurePosixPath(record.name)): record for record in records}
    matching = match_outlines(out, added, list(stand_ins))
    masks = defaultdict(list)
    for path in added:
        mask = source_of(path, PurePosixPath(path.parent.relative_to(out).as_posix()))
        if suffix_of(path) and path not in matching.used and mask.key_as_mask != mask.key:
            masks[mask.key_as_mask].append(Annotation(mask))
    annotations = {}
    for stand_in, record in stand_ins.items():
        if names is not None and record.name not in names:
            continue
        forms = [replace(one, state="edited") for one in (*masks[stand_in.key], *matching.of_image[stand_in])]
        forms += [form for file, digests in record.outputs.items() if (form := _written_form(out / file, digests))]
        forms.sort(key=lambda form: form.drawing is not None)  # a mask is the quickest to read
        about: Any = {"classes": record.classes, "is_numbered": record.task == "instances", "original": record.outlined}
        annotations[record.name] = [replace(form, **about) for form in forms]
    return Results(annotations, matching.lone)


def _written_form(path: Path, digests: Sequence[str]) -> Annotation | None:
    if path.suffix == ".jpg" or not path.is_file():  # the overlay
        return None
    state: Any = "unknown" if not digests else "untouched" if digest_of(path) in digests else "edited"
    return replace(Annotation.of(path), state=state)


def _is_apart(folder: Path, out: Path) -> bool:
    return folder.name.startswith(".") or folder.suffix == ".zarr" or folder == out / EARLIER


def _files_in(out: Path) -> list[Path]:
    files: list[Path] = []
    for folder, folders, names in os.walk(out):
        folders[:] = [name for name in folders if not _is_apart(Path(folder, name), out)]
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return files
