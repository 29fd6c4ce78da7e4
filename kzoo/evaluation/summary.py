"""An evaluation's means and intervals, as a table and as files."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kzoo.batch.folder import OutputFolder
from kzoo.core.atomic import AnyPath, write_text
from kzoo.objectives.scores import BOTH_EMPTY, DISTANCES, FALSE_ALARM, MISSED
from kzoo.records.keeping import Writer
from kzoo.report.columns import decimals_of, described
from kzoo.report.page import Case, Heading, write_report
from kzoo.report.views import View
from kzoo.tasks import Regions, Task
from kzoo.writing.tables import write_csv

_RESAMPLES = 2000
_VALUES_AT_ONCE = 2**22
_FILES = ("cases.csv", "summary.csv", "evaluation.json", "report.html")


class Estimate(NamedTuple):
    """A mean over cases, with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `kzoo.evaluate` measured.

    Attributes:
        cases: A row for each case and class, with its status and scores.
        per: What a case is.
        unit: Of the distances: `"mm"` or `"px"`.
        left_out: The files that the model was trained on.
        task: Names the scores.
        views: Each case's pictures, for the report.
        facts: The preset, the input and the options, for the report.

    Example:
        >>> evaluation = kzoo.evaluate("test_scans/", model)
        >>> scores = evaluation.summary[model.spec.classes[0]]
        >>> dice = scores["dice"]
        >>> dice.low <= evaluation.mean("dice") <= dice.high
        True
    """

    cases: list[dict[str, Any]]
    per: str
    unit: str
    left_out: list[str]
    task: Task = field(default_factory=Regions)
    views: dict[str, list[View]] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _by_class(self) -> dict[str, list[dict[str, Any]]]:
        names = dict.fromkeys(row["class"] for row in self.cases)
        return {name: [row for row in self.cases if row["class"] == name] for name in names}

    @cached_property
    def summary(self) -> dict[str, dict[str, Estimate]]:
        """Each class's estimate of each score. Cases where both masks are empty are left out."""
        return {
            name: {score: bootstrap(_counted(rows, score)) for score in self.task.scores}
            for name, rows in self._by_class.items()
        }

    def mean(self, score: str = "dice") -> float:
        """The score's mean over cases, then over the classes that occur."""
        means = [scores[score].mean for scores in self.summary.values() if not math.isnan(scores[score].mean)]
        return float(np.mean(means)) if means else math.nan

    def __repr__(self) -> str:
        lines = []
        for name, scores in self.summary.items():
            statuses = Counter(row["status"] for row in self._by_class[name])
            lines += [
                f"{name}: {statuses.total()} cases, per {self.per}. {statuses[MISSED]} missed, {statuses[FALSE_ALARM]} "
                f"false alarms, {statuses[BOTH_EMPTY]} empty in both (not in the means).",
                f"  {'score':<28}{'mean':>9}   95% interval",
            ]
            for score, (mean, low, high) in scores.items():
                label = f"{score} ({self.unit})" if score in DISTANCES else score
                lines.append(f"  {label:<28}{mean:>9.4f}   {low:.4f} to {high:.4f}")
            lines += _size_lines(self._by_class[name])
        if self.left_out:
            lines.append(f"Left out {len(self.left_out)} files that the model was trained on.")
        return "\n".join(lines)

    def save(self, folder: AnyPath) -> Path:
        """Writes `cases.csv`, `summary.csv`, `evaluation.json` and `report.html`, and returns the report's path.

        One that has been edited since an earlier save is kept, and the new one goes beside it.
        """
        rows = sorted((row | {"unit": self.unit} for row in self.cases), key=lambda row: not row["unfamiliar"])
        estimates = [
            {"class": name, "score": score, "unit": self.unit if score in DISTANCES else ""} | estimate._asdict()
            for name, scores in self.summary.items()
            for score, estimate in scores.items()
        ]
        tables = {"summary": list(map(_without_nan, estimates)), "cases": list(map(_without_nan, self.cases))}
        everything = json.dumps({"per": self.per, "unit": self.unit, "left_out": self.left_out} | tables, indent=1)
        shown = (*self.task.main_scores, "status", "confidence", "unfamiliar")
        shown = ("class", *shown) if len(self._by_class) > 1 else shown
        table = [Case(row["case"], {column: row[column] for column in shown}, self._files(row["case"])) for row in rows]
        views = (self.views[name] for name in dict.fromkeys(row["case"] for row in rows))
        writers: dict[str, Writer] = {
            "cases.csv": lambda path: write_csv(path, list(rows[0]), rows),
            "summary.csv": lambda path: write_csv(path, list(estimates[0]), estimates),
            "evaluation.json": lambda path: write_text(path, everything),
            "report.html": lambda path: write_report(path, self._heading(), table, views),
        }
        out = claim_output(folder)
        with out.locked():
            return out.write_summaries(writers)["report.html"]

    def _files(self, case: str) -> str:
        return "\n".join(view["name"] for view in self.views[case] if "." in view["name"])

    def _heading(self) -> Heading:
        lines = [[f"{len(self.views):,} cases", *(f"{name}: mean (95% interval)" for name in self.summary)]]
        for score in (score for score in self.task.scores if score in (*self.task.main_scores, "mean_ap", "dice")):
            estimates = [scores[score] for scores in self.summary.values()]
            places = decimals_of([estimate.mean for estimate in estimates])
            cells = (f"{mean:.{places}f} ({low:.{places}f} to {high:.{places}f})" for mean, low, high in estimates)
            lines.append([described(score, self.unit).title, *("" if "nan" in cell else cell for cell in cells)])
        for title, status in (("Missed", MISSED), ("False alarms", FALSE_ALARM), ("Empty in both", BOTH_EMPTY)):
            counts = [sum(row["status"] == status for row in rows) for rows in self._by_class.values()]
            lines += [[title, *map(str, counts)]] * any(counts)
        score = next(score for score in self.task.main_scores if score in self.task.scores)
        apart = {"Left out, because the model was trained on them": self.left_out}
        return Heading("Evaluation", self.facts | {"Scored per": self.per}, apart, lines, score, [score], self.unit)


def claim_output(folder: AnyPath, inputs: tuple[Path, ...] = ()) -> OutputFolder:
    """Makes the folder for an evaluation's files, or says why it cannot take them."""
    out = OutputFolder(Path(folder), "evaluate")
    out.claim(inputs, _FILES)
    return out


def bootstrap(values: np.ndarray) -> Estimate:
    """The mean with its 95% percentile interval, from seeded resamples."""
    from scipy import stats  # slow to import

    if len(values) < 2:  # which SciPy refuses
        return Estimate(*[float(values[0]) if len(values) else math.nan] * 3)
    options = {"n_resamples": _RESAMPLES, "batch": 1 + _VALUES_AT_ONCE // len(values), "method": "percentile", "rng": 0}
    low, high = stats.bootstrap((values,), np.mean, **options).confidence_interval
    return Estimate(float(values.mean()), float(low), float(high))


def _size_lines(rows: list[dict[str, Any]]) -> list[str]:
    """How the predicted sizes compare with the true ones, for a task that has those."""
    rows = [row for row in rows if row.get("true_pixels")]
    if not rows:
        return []
    column, unit = ("pixels", "pixels") if math.isnan(rows[0]["volume_ml"]) else ("volume_ml", "mL")
    true, predicted = (np.median([row[name] for row in rows]) for name in (f"true_{column}", column))
    error = np.median([abs(row["size_error"]) for row in rows])
    return [f"  Median size: {true:,.1f} {unit} true, {predicted:,.1f} predicted. Median error in size: {error:.1%}."]


def _counted(rows: list[dict[str, Any]], score: str) -> np.ndarray:
    rows = [row for row in rows if row["status"] != BOTH_EMPTY]
    values, is_missed = (
        np.array([row[score] for row in rows]),
        np.array([row["status"] == MISSED for row in rows]),
    )
    # Predicting nothing has no false positives and often a fine accuracy, which must not help either mean.
    if score in ("accuracy", "fpr") and is_missed.any() and not is_missed.all():
        worse = np.minimum if score == "accuracy" else np.maximum
        values[is_missed] = worse(values[is_missed], values[~is_missed].mean())
    return values


def _without_nan(row: dict[str, Any]) -> dict[str, Any]:
    return {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()}
