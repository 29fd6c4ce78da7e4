"""CSV that spreadsheets open safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kzoo.core.atomic import AnyPath, replacing


def write_csv(path: AnyPath, columns: Sequence[str], rows: Iterable[Mapping[str, Any] | str]) -> None:
    """Writes rows as UTF-8 with the mark that Excel needs. Text that looks like a formula gets a leading '.

    A row may also be a line of `csv_cells`.
    """
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            if isinstance(row, str):
                file.write(row + writer.dialect.lineterminator)
            else:
                writer.writerow([as_cell(row.get(column)) for column in columns])


def csv_cells(values: Iterable[Any]) -> str:
    """Some cells of a row, as `write_csv` writes them."""
    csv.writer(text := io.StringIO()).writerow(map(as_cell, values))
    return text.getvalue().removesuffix("\r\n")


def as_cell(value: Any) -> Any:
    """A value as it is written."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value
    if isinstance(value, float):
        return "" if value != value else f"{value:.10g}"
    return value
