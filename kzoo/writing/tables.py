"""CSV that spreadsheets open safely."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kzoo.core.atomic import AnyPath, replacing


def write_csv(path: AnyPath, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes rows as UTF-8 with the mark that Excel needs. Text that looks like a formula gets a leading '."""
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value
    if isinstance(value, float):
        return "" if value != value else f"{value:.10g}"
    return value
