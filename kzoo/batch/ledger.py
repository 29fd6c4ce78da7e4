"""An output folder's record of what was made from what, so that runs resume and replace only their own files."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from kzoo.batch.identity import Origin
from kzoo.batch.keeping import RelativePath, Written, digest_of
from kzoo.core.atomic import write_bytes, write_text
from kzoo.core.messages import log
from kzoo.io.sources import folded

Findings: TypeAlias = dict[str, Any]  # an input's `rows` of the table, and its `totals` and `views` in the report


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

    def but(self, **changes: Any) -> "Record":
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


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

    def write_findings(self, name: str, findings: Findings) -> str:
        """Saves findings, and returns the hash for their record."""
        content = json.dumps(findings).encode()
        write_bytes(self._path(name, ".findings"), content)
        return hashlib.sha256(content).hexdigest()

    def has_findings(self, record: Record) -> bool:
        """Whether a record's findings are there, undamaged."""
        return bool(record.findings) and digest_of(self._path(record.name, ".findings")) == record.findings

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

    def _upgrade(self, path: Path) -> Record | None:
        """Version 1 kept no hashes, so none of its files is known to be unedited. Its rows stay in the table."""
        try:
            old = json.loads(path.read_bytes())
            origin, outputs = Origin((old["origin"],)), dict.fromkeys(old["outputs"], ())
            shown = old["rows"][0]["input"] if "signature" in old else old["origin"]
            record = Record.model_validate({"name": old["name"], "input": shown, "origin": origin, "outputs": outputs})
            if "format_version" in old or self._path(record.name) != path:
                return None
            if "signature" in old:
                findings = {"rows": list(map(dict, old["rows"])), "totals": dict(old["totals"]), "views": old["views"]}
                record = record.but(findings=self.write_findings(record.name, findings))
        except (OSError, ValueError, LookupError, TypeError):
            return None
        self.write(record)
        return record
