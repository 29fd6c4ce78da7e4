"""Lets the jobs start and compile together, which takes minutes, and still be timed one at a time."""

import time
from pathlib import Path

READY, GO, TIMED, RELEASED = "ready", "go", "timed", "released"  # files in a job's own folder


def wait_for_turn(work: Path) -> None:
    """Returns when all other jobs are waiting."""
    (work / READY).touch()
    _wait_for(work / GO)


def end_turn(work: Path) -> None:
    """Returns when all other jobs have been timed."""
    (work / TIMED).touch()
    _wait_for(work / RELEASED)


def _wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(0.05)
