"""An output folder's record of what was made from what, so that runs resume and replace only their own files."""

import hashlib
import json
import os
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kzoo.core.atomic import write_bytes, write_text
from kzoo.core.messages import log
from kzoo.io.sources import Source, folded
from kzoo.records.identity import Origin, fingerprint
from kzoo.records.keeping import RelativePath, Written, digest_of

EARLIER = "earlier"  # the subfolder for what has had to make way
type Findings = dict[str, Any]  # an input's `rows` of the table, and its `totals` and `views` in the report


class Record(BaseModel):
    """What is known about one input's results.

    Attributes:
        name: What its outputs' names start with.
        input: What the table calls the input.
        stamp: See `stamp_of`.
        content: See `content_of`. It is empty for results of kzoo 0.1.
        settings: A hash of the preset and the options. It is empty while outputs are being replaced.
        findings: The SHA-256 of its findings, which are large and so are in a file of their own.
        is_gone: Whether the input has left its folder, or has been replaced by another.
        is_set_aside: Whether its files have moved to `earlier/`, to free their name.
        files: Its input's files, from the output folder, by the channel that they hold or else under "".
        classes: Those of the model, whose `task` this is too.
        outlined: The `labels_digest` of what the model outlined.
        correction: Stands for the edited files that the findings were taken from, if they were.
        table: For a slide, the key of its rows; see `Ledger.table_of`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[2] = 2
    name: RelativePath
    input: str
    origin: Origin
    stamp: str = ""
    content: str = ""
    settings: str = ""
    outputs: Written = Field(default_factory=dict)
    findings: str = ""
    is_gone: bool = False
    is_set_aside: bool = False
    files: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    classes: tuple[str, ...] = ()
    task: str = "regions"
    outlined: str = ""
    correction: str = ""
    table: str = ""

    def source(self, out: Path) -> Source:
        """Its input: where it was, or beside the output folder as before, if the two have moved together."""
        name, parts = PurePosixPath(self.name), {}
        files = self.files or {"": self.origin.paths[:1]}
        for (channel, paths), first in zip(files.items(), self.origin.paths, strict=False):
            moved = tuple(Path(os.path.normpath(out.absolute() / path)) for path in paths)
            stayed = tuple(Path(first).parent / Path(path).name for path in paths)
            parts[channel] = Source(name, moved if moved[0].exists() else stayed, frames=self.origin.frames)
        return parts.get("") or Source(name, tuple(file for part in parts.values() for file in part.files), parts)

    def but(self, **changes: Any) -> "Record":
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


def records_folder(out: Path, command: str) -> Path:
    """The hidden subfolder in which a command keeps its records."""
    return out / f".kzoo-{command}"


def files_of(source: Source, out: Path) -> dict[str, tuple[str, ...]]:
    """A source as a record's `files`."""

    def from_out(file: Path) -> str:
        # On Windows there is no relative path to another drive.
        return os.path.relpath(file, out) if file.absolute().drive == out.absolute().drive else str(file.absolute())

    return {channel: tuple(map(from_out, part.files)) for channel, part in (source.parts or {"": source}).items()}


class Ledger:
    """The records in a folder, by name. A damaged one counts as missing. Change them with the folder locked."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, name: str, suffix: str = ".json") -> Path:
        return self._folder / (hashlib.sha256(folded(name).encode(errors="replace")).hexdigest()[:32] + suffix)

    def read(self, name: str) -> Record | None:
        """The record that holds a name, in any case of its letters."""
        return self._load(self._path(name))

    def records(self) -> list[Record]:
        """Every record, in no particular order."""
        return [record for path in self._folder.glob("[0-9a-f]*.json") if (record := self._load(path))]

    def peek(self) -> list[Record]:
        """The same with those of kzoo 0.1, and without changing the folder."""
        paths = self._folder.glob("[0-9a-f]*.json")
        return [record for path in paths if (record := self._load(path) or self._upgrade(path, saves=False))]

    def _load(self, path: Path) -> Record | None:
        try:
            record = Record.model_validate(json.loads(path.read_bytes()))
        except (OSError, ValueError):
            return None
        return record if self._path(record.name) == path else None

    def write(self, record: Record) -> None:
        """Saves a record under its name."""
        write_text(self._path(record.name), json.dumps(record.model_dump()))

    def remove(self, record: Record) -> None:
        """Forgets a record and its findings."""
        self._path(record.name).unlink(missing_ok=True)
        self._path(record.name, ".findings").unlink(missing_ok=True)
        self.drop_table(record.table)

    def table_of(self, key: str) -> Path:
        """Where a slide's rows are kept, which are too many for its findings."""
        return self._folder / f"{fingerprint(key)}.rows"

    def drop_table(self, key: str) -> None:
        """Deletes a slide's rows, unless a record still has them."""
        if key and all(record.table != key for record in self.records()):
            self.table_of(key).unlink(missing_ok=True)

    def write_findings(self, name: str, findings: Findings) -> str:
        """Saves findings, and returns the hash for their record."""
        content = json.dumps(findings).encode()
        write_bytes(self._path(name, ".findings"), content)
        return hashlib.sha256(content).hexdigest()

    def has_findings(self, record: Record) -> bool:
        """Whether a record's findings are there, undamaged."""
        is_sound = bool(record.findings) and digest_of(self._path(record.name, ".findings")) == record.findings
        return is_sound and (not record.table or self.table_of(record.table).is_file())

    def findings(self, record: Record) -> Findings:
        """The findings of a record that `has_findings`."""
        return json.loads(self._path(record.name, ".findings").read_bytes())

    def open(self) -> list[Record]:
        """Every record, after bringing those of kzoo 0.1 up to date and setting damaged ones aside."""
        records, damaged = [], 0
        for path in list(self._folder.glob("[0-9a-f]*.json")):
            if record := self._load(path) or self._upgrade(path):
                records.append(record)
            else:
                path.replace(path.with_suffix(".damaged"))
                damaged += 1
        if damaged:
            log.warning(
                "%s: %d records cannot be read. Their files are kept, and their rows return when those inputs are run.",
                *(self._folder, damaged),
            )
        return records

    def _upgrade(self, path: Path, saves: bool = True) -> Record | None:
        """Version 1 kept no hashes, so none of its files is known to be unedited. Its rows stay in the table."""
        try:
            old = json.loads(path.read_bytes())
            origin, outputs = Origin((old["origin"],)), dict.fromkeys(old["outputs"], ())
            shown = old["rows"][0]["input"] if "signature" in old else old["origin"]
            record = Record.model_validate({"name": old["name"], "input": shown, "origin": origin, "outputs": outputs})
            if "format_version" in old or self._path(record.name) != path:
                return None
            if not saves:
                return record
            if "signature" in old:
                findings = {"rows": list(map(dict, old["rows"])), "totals": dict(old["totals"]), "views": old["views"]}
                record = record.but(findings=self.write_findings(record.name, findings))
        except (OSError, ValueError, LookupError, TypeError):
            return None
        self.write(record)
        return record
