"""Works on several files at once, so that reading, inference and writing overlap."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

_Job = TypeVar("_Job")
_Outcome = TypeVar("_Outcome")
Progress = Callable[[int, int], None]  # called with the jobs done and their total
_MOST_WORKERS = 16
_LARGE_BYTES = 2**25


def overlapped(
    work: Callable[[_Job], _Outcome],
    jobs: Sequence[_Job],
    files_of: Callable[[_Job], Iterable[Path]],
    progress: Progress | None = None,
) -> Iterator[_Outcome]:
    """Each job's outcome, in order. Large files take turns, so that memory holds one of them at a time."""
    turn = threading.Lock()

    def guarded(job: _Job) -> _Outcome:
        size = sum(file.stat().st_size for file in files_of(job) if file.is_file())
        with turn if size > _LARGE_BYTES else nullcontext():
            return work(job)

    pool = ThreadPoolExecutor(min((os.cpu_count() or 1) + 2, _MOST_WORKERS))
    try:
        for done, outcome in enumerate(pool.map(guarded, jobs), 1):
            if progress:
                progress(done, len(jobs))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
