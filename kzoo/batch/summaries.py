"""The files that cover a whole output folder: the tables and the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kzoo.batch.folder import EARLIER, OutputFolder
from kzoo.batch.keeping import Writer
from kzoo.batch.ledger import Ledger, Record
from kzoo.core.messages import log
from kzoo.io.sources import PassedOver, natural_order
from kzoo.objects.measuring import COLUMNS
from kzoo.report.page import Case, write_report
from kzoo.rings.pixel_measures import intensity_columns
from kzoo.writing.tables import write_csv

MEASUREMENTS, SUMMARY, REPORT, PASSED_OVER = "measurements.csv", "summary.csv", "report.html", "passed_over.csv"


class Summaries(NamedTuple):
    """Where each of the files went, and the names of the folder's unfamiliar inputs."""

    paths: dict[str, Path]
    unfamiliar: list[str]


def write_summaries(folder: OutputFolder, passed_over: PassedOver) -> Summaries:
    """Sums up all that the folder holds, so the last shard to end completes it. Unfamiliar inputs come first."""
    ledger = Ledger(folder.own)
    with folder.locked():
        current: list[Record] = []
        gone: list[Record] = []
        for record in sorted(ledger.records(), key=lambda record: natural_order(record.name)):
            if ledger.has_findings(record):
                (gone if record.is_gone else current).append(record)
            elif record.findings and not record.is_gone:
                log.warning("%s is not in the table, because its record is damaged. Segment it again.", record.input)
        # Findings are read again rather than held, because the views of thousands of cases do not fit in memory.
        totals, channels = {}, 0
        for record in (*current, *gone):
            findings = ledger.findings(record)
            totals[record.name], channels = findings["totals"], max(channels, findings.get("channels", 0))
        current.sort(key=lambda record: not totals[record.name].get("unfamiliar"))
        cases = [Case(record.name, totals[record.name]) for record in current]
        writers: dict[str, Writer] = {
            MEASUREMENTS: partial(_write_table, ledger, current, channels),
            SUMMARY: partial(_write_summary, cases),
            REPORT: partial(_write_report, ledger, current, cases),
        }
        if gone:
            writers[f"{EARLIER}/{MEASUREMENTS}"] = partial(_write_table, ledger, gone, channels)
        if passed_over:
            rows = ({"file": str(path), "reason": reason} for path, reason in passed_over.items())
            writers[PASSED_OVER] = lambda path: write_csv(path, ("file", "reason"), rows)
        return Summaries(folder.write_summaries(writers), [name for name, own in cases if own.get("unfamiliar")])


def _write_table(ledger: Ledger, records: Sequence[Record], channels: int, path: Path) -> None:
    rows = (
        row | {"image": record.name, "input": record.input}
        for record in records
        for row in ledger.findings(record)["rows"]
    )
    columns = ("image", *COLUMNS, *intensity_columns(channels), "confidence", "unfamiliar", "preset", "input")
    write_csv(path, columns, rows)


def _write_summary(cases: Sequence[Case], path: Path) -> None:
    names = {"objects": "count", "area": "total_area"}
    rows = ({"image": name} | {names.get(key, key): value for key, value in totals.items()} for name, totals in cases)
    columns = ("image", "count", "unit", "total_area", "median_area", "volume_ml", "confidence", "unfamiliar")
    write_csv(path, columns, rows)


def _write_report(ledger: Ledger, records: Sequence[Record], cases: Sequence[Case], path: Path) -> None:
    write_report(path, "Segmentation", cases, (ledger.findings(record)["views"] for record in records))
