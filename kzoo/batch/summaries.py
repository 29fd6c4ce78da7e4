"""The files that cover a whole output folder: the tables and the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kzoo.batch.folder import EARLIER, OutputFolder
from kzoo.batch.keeping import Writer
from kzoo.batch.ledger import Ledger, Record
from kzoo.core.messages import log
from kzoo.io.sources import PassedOver, natural_order
from kzoo.objects.measuring import COLUMNS
from kzoo.report.page import Case, write_report
from kzoo.writing.tables import write_csv

MEASUREMENTS, SUMMARY, REPORT, PASSED_OVER = "measurements.csv", "summary.csv", "report.html", "passed_over.csv"


def write_summaries(folder: OutputFolder, passed_over: PassedOver) -> dict[str, Path]:
    """Sums up all that the folder holds, so the last shard to end completes it. Returns where each file went."""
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
        cases, channels = [], 0
        for record in (*current, *gone):
            findings = ledger.findings(record)
            cases += [] if record.is_gone else [Case(record.name, findings["totals"])]
            channels = max(channels, findings.get("channels", 0))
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
        return folder.write_summaries(writers)


def _write_table(ledger: Ledger, records: Sequence[Record], channels: int, path: Path) -> None:
    rows = (
        row | {"image": record.name, "input": record.input}
        for record in records
        for row in ledger.findings(record)["rows"]
    )
    intensities = (
        f"intensity_{name}_{channel}" for channel in range(channels) for name in ("mean", "min", "max", "sum")
    )
    write_csv(path, ("image", *COLUMNS, *intensities, "confidence", "preset", "input"), rows)


def _write_summary(cases: Sequence[Case], path: Path) -> None:
    names = {"objects": "count", "area": "total_area"}
    rows = ({"image": name} | {names.get(key, key): value for key, value in totals.items()} for name, totals in cases)
    write_csv(path, ("image", "count", "unit", "total_area", "median_area", "volume_ml", "confidence"), rows)


def _write_report(ledger: Ledger, records: Sequence[Record], cases: Sequence[Case], path: Path) -> None:
    write_report(path, "Segmentation", cases, (ledger.findings(record)["views"] for record in records))
