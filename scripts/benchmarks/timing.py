"""Times calls, and runs a job in another environment or backend."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).parents[1]


def seconds(call: Callable[[], object], budget: float = 1.0, least: int = 3, warm_up: bool = True) -> float:
    """The median time of a call, over `least` calls or `budget` seconds, whichever is more."""
    if warm_up:
        call()
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_in_turn(calls: Mapping[str, Callable[[], object]], budget: float) -> dict[str, float]:
    """Each call's median time. They take turns, so that a machine whose speed drifts treats them alike."""
    for call in calls.values():
        call()
    rounds: list[list[float]] = []
    while sum(map(sum, rounds)) < budget:
        rounds.append([seconds(call, 0, 1, warm_up=False) for call in calls.values()])
    return dict(zip(calls, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def run(*command: object, **environment: str) -> str:
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (SCRIPTS, SCRIPTS.parent))), "TF_CPP_MIN_LOG_LEVEL": "3"}
    finished = subprocess.run(
        list(map(str, command)), env=os.environ | paths | environment, capture_output=True, text=True
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    return finished.stdout


def cpu_seconds(*command: object) -> float:
    """Runs a command, and returns its CPU time with its start."""
    before = os.times()
    run(*command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def job(python: object, module: str, function: str, *arguments: object, **environment: str) -> Any:
    """What `benchmarks.MODULE.FUNCTION(*arguments)` returns in a new process."""
    code = f"import json; from benchmarks.{module} import {function} as f; print(json.dumps(f(*{arguments!r})))"
    return json.loads(run(python, "-c", code, **environment).splitlines()[-1])
