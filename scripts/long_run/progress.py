"""Keeps a long run's state on disk, so that it can be stopped at any moment and resumed."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


class Progress:
    """A run's step count and its own CPU time, which other jobs on the machine do not inflate."""

    def __init__(self, folder: Path, variables: Sequence[Any]) -> None:
        """Loads `variables` from the folder's checkpoint, if it has one."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.variables = folder, variables
        self.step, self._earlier_seconds, self._start = 0, 0.0, time.process_time()
        if (folder / "checkpoint.npz").exists():
            with np.load(folder / "checkpoint.npz") as saved:
                self.step, self._earlier_seconds = int(saved["step"]), float(saved["seconds"])
                for index, variable in enumerate(variables):
                    variable.assign(saved[f"arr_{index}"])

    @property
    def minutes(self) -> float:
        """Core-minutes spent, over all sittings."""
        return (self._earlier_seconds + time.process_time() - self._start) / 60

    def save(self, **figures: float) -> None:
        """Replaces the checkpoint, and adds a line to `log.jsonl`."""
        draft, values = self.folder / "draft.npz", [variable.numpy() for variable in self.variables]
        np.savez(draft, *values, step=self.step, seconds=60 * self.minutes)
        draft.replace(self.folder / "checkpoint.npz")
        line = {"step": self.step, "core_minutes": self.minutes} | figures
        with (self.folder / "log.jsonl").open("a") as log:
            print(json.dumps({name: round(value, 4) for name, value in line.items()}), file=log)
