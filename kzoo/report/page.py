"""The HTML report: one page that needs no network."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from kzoo import __version__
from kzoo.core.atomic import AnyPath, replacing
from kzoo.report.columns import tabulated
from kzoo.report.views import View

_MOST_LISTED = 200  # inputs under one heading
_OFF = ("False", "0", "0.0", "()", "[]")  # how options that are not in use read


class Case(NamedTuple):
    """A row of the report's table. Rows of one name share their views. The filter finds its `file` too."""

    name: str
    values: Mapping[str, Any]
    file: str = ""


@dataclass(frozen=True)
class Heading:
    """What stands above the table.

    Attributes:
        facts: Such as the preset and the options.
        apart: Under each title, the inputs that have no row, each with the reason.
        summary: A header and rows of text. By default, each column's median and range.
        order: The column whose lowest values come first, after any unfamiliar cases.
        plotted: The first of these columns that the table has is plotted first.
        unit: Of lengths, for cases that do not name their own.
    """

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    apart: Mapping[str, Sequence[str]] = field(default_factory=dict)
    summary: Sequence[Sequence[str]] = ()
    order: str = "confidence"
    plotted: Sequence[str] = ("volume_ml", "median_area")
    unit: str | None = None


def write_report(path: AnyPath, heading: Heading, cases: Sequence[Case], views: Iterable[Sequence[View]]) -> None:
    """Streams the page. `views` gives each name's slices in turn, and the page decodes only those it shows."""
    table = tabulated([case.values for case in cases], heading.unit)
    table |= {"names": [case.name for case in cases], "files": [case.file for case in cases]}
    unfamiliar = list(dict.fromkeys(case.name for case in cases if case.values.get("unfamiliar")))
    apart = {**heading.apart, "Unlike what the model was trained on, so listed first": unfamiliar}
    template = Environment(loader=PackageLoader("kzoo.report", "web"), autoescape=True).get_template("report.html")
    with replacing(path) as draft:
        page = template.stream(
            title=heading.title,
            facts={**heading.facts, "Date": date.today().isoformat(), "kzoo": __version__},
            apart={title: lines for title, lines in apart.items() if lines},
            most_listed=_MOST_LISTED,
            summary=heading.summary or _ranges(table),
            table=table | {"order": heading.order, "plotted": heading.plotted},
            views=views,
        )
        page.dump(str(draft), "utf-8", "replace")


def shown_options(options: Mapping[str, Any]) -> str:
    """Those of a run's options that were given, as on the command line."""

    def shown(name: str, value: Any) -> str:
        if isinstance(value, Mapping):
            value = [f"{key}={own}" for key, own in value.items()]
        words = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        return f"--{name.replace('_', '-')}" + ("" if value is True else f" {words}")

    given = [shown(name, value) for name, value in options.items() if value is not None and str(value) not in _OFF]
    return " ".join(given + ["--resized"] * (options.get("tiled") is False)) or "The defaults"


def _ranges(table: Mapping[str, Any]) -> list[list[str]]:
    """Sizes in several units cannot be summed up together."""
    lines = [[f"{len(table['rows']):,} in all", "Median", "Least", "Most"]]
    is_mixed = any(column["name"] == "unit" for column in table["columns"])
    for index, column in enumerate(table["columns"]):
        values = [row[index] for row in table["rows"] if type(row[index]) in (int, float)]
        if values and not (is_mixed and column["is_size"]):
            figures = (f"{pick(values):,.{column['decimals']}f}" for pick in (median, min, max))
            lines.append([column["title"], *figures])
    return lines
