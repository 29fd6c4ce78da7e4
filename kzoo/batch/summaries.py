"""The files that cover a whole output folder: the tables and the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kzoo.batch.folder import OutputFolder
from kzoo.core.messages import log
from kzoo.io.sources import PassedOver, natural_order
from kzoo.objects.measuring import COLUMNS
from kzoo.records.keeping import Writer
from kzoo.records.ledger import EARLIER, Findings, Ledger
from kzoo.report.page import Case, Heading, write_report
from kzoo.rings.pixel_measures import intensity_columns
from kzoo.writing.tables import csv_cells, write_csv

MEASUREMENTS, SUMMARY, REPORT, PASSED_OVER = "measurements.csv", "summary.csv", "report.html", "passed_over.csv"
_ABOUT = ("confidence", "unfamiliar", "outlines")


class Entry(NamedTuple):
    """One input in the tables. Its findings are read when needed, since thousands' views do not fit in memory."""

    name: str
    input: str
    findings: Callable[[], Findings]
    table: Path | None = None


class Summaries(NamedTuple):
    """Where each of the files went, and the names of the folder's unfamiliar inputs."""

    paths: dict[str, Path]
    unfamiliar: list[str]


def write_summaries(folder: OutputFolder, heading: Heading, passed_over: PassedOver) -> Summaries:
    """Sums up all that a folder of results holds, so the last shard to end completes it."""
    ledger = Ledger(folder.own)
    with folder.locked():
        current: list[Entry] = []
        gone: list[Entry] = []
        for record in sorted(ledger.records(), key=lambda record: natural_order(record.name)):
            if ledger.has_findings(record):
                table = ledger.table_of(record.table) if record.table else None
                entry = Entry(record.name, record.input, partial(ledger.findings, record), table)
                (gone if record.is_gone else current).append(entry)
            elif record.findings and not record.is_gone:
                log.warning("%s is not in the table, because its record is damaged. Segment it again.", record.input)
        return write_entries(folder, heading, current, passed_over, gone)


def write_entries(
    folder: OutputFolder,
    heading: Heading,
    entries: Sequence[Entry],
    passed_over: PassedOver,
    gone: Sequence[Entry] = (),
) -> Summaries:
    """Writes the tables and the report, with unfamiliar inputs first. Call it with the folder locked."""
    totals, channels = {}, 0
    for entry in (*entries, *gone):
        findings = entry.findings()
        totals[entry], channels = findings["totals"], max(channels, findings.get("channels", 0))
    entries = sorted(entries, key=lambda entry: not totals[entry].get("unfamiliar"))
    cases = [Case(entry.name, totals[entry], Path(entry.input).name) for entry in entries]
    skipped = [f"{path}: {reason}" for path, reason in passed_over.items()]
    heading = replace(heading, apart={**heading.apart, "Passed over": skipped})
    writers: dict[str, Writer] = {
        MEASUREMENTS: partial(_write_table, entries, channels),
        SUMMARY: partial(_write_summary, cases),
        REPORT: lambda path: write_report(path, heading, cases, (entry.findings()["views"] for entry in entries)),
    }
    if gone:
        writers[f"{EARLIER}/{MEASUREMENTS}"] = partial(_write_table, gone, channels)
    if passed_over:
        rows = ({"file": str(path), "reason": reason} for path, reason in passed_over.items())
        writers[PASSED_OVER] = lambda path: write_csv(path, ("file", "reason"), rows)
    return Summaries(folder.write_summaries(writers), [name for name, own, _ in cases if own.get("unfamiliar")])


def _write_table(entries: Sequence[Entry], channels: int, path: Path) -> None:
    last = (*_ABOUT, "preset", "input")

    def rows() -> Iterator[Mapping[str, Any] | str]:
        for entry in entries:
            findings, names = entry.findings(), {"image": entry.name, "input": entry.input}
            if not (entry.table and findings["totals"]["objects"]):
                yield from (row | names for row in findings["rows"])
                continue
            # A slide's rows are text already, and lack only the columns at both ends.
            own, lacking = findings["rows"][0] | names, intensity_columns(channels - findings["channels"])
            start, end = csv_cells([entry.name]), csv_cells([*(None for _ in lacking), *map(own.get, last)])
            with entry.table.open(encoding="utf-8") as lines:
                yield from (f"{start},{line[:-1]},{end}" for line in lines)

    write_csv(path, ("image", *COLUMNS, *intensity_columns(channels), *last), rows())


def _write_summary(cases: Sequence[Case], path: Path) -> None:
    names = {"objects": "count", "area": "total_area"}
    rows = (
        {"image": name} | {names.get(key, key): value for key, value in totals.items()} for name, totals, _ in cases
    )
    write_csv(path, ("image", "count", "unit", "total_area", "median_area", "volume_ml", *_ABOUT), rows)
