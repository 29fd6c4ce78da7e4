"""The HTML report: one page that needs no network."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from kzoo.core.atomic import AnyPath, replacing
from kzoo.report.views import View


class Case(NamedTuple):
    """A row of the report's table. `values` has its `confidence`, by which the page is first sorted."""

    name: str
    values: Mapping[str, Any]


def write_report(
    path: AnyPath, title: str, cases: Sequence[Case], views: Iterable[Sequence[View]], summary: str = ""
) -> None:
    """Streams the page. `views` gives each case's slices in turn, and the page decodes only those it shows."""
    columns = list(
        dict.fromkeys(column for case in cases for column, value in case.values.items() if _finite(value) is not None)
    )
    rows = [[case.name, *(_finite(case.values.get(column)) for column in columns)] for case in cases]
    template = Environment(loader=PackageLoader("kzoo.report", "."), autoescape=True).get_template("report.html")
    with replacing(path) as draft:
        page = template.stream(
            title=title, summary=summary, table={"columns": ["case", *columns], "rows": rows}, views=views
        )
        page.dump(str(draft), "utf-8", "replace")


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
