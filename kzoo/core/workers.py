"""Works on several files at once, so that reading, inference and writing overlap."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

Progress = Callable[[int, int], None]  # called with the jobs done and their total
_MOST_WORKERS = 16
_SHARED_BYTES = 2**27
_worker = threading.local()


class _Memory:
    """The bytes that running jobs have reserved, by thread, in the order in which they first asked."""

    def __init__(self) -> None:
        self._held: dict[int, int] = {}
        self._freed = threading.Condition()

    def reserve(self, size: int) -> None:
        thread = threading.get_ident()

        def may_go_on() -> bool:
            # The first in line never waits, so a file of any size gets its turn and jobs cannot block each other.
            return next(iter(self._held)) == thread or sum(self._held.values()) + size <= _SHARED_BYTES

        with self._freed:
            self._held.setdefault(thread, 0)
            self._freed.wait_for(may_go_on)
            self._held[thread] += size

    def release(self) -> None:
        if self._held.get(threading.get_ident(), 0) > _SHARED_BYTES // 2:
            _return_freed_memory()
        with self._freed:
            self._held.pop(threading.get_ident(), None)
            self._freed.notify_all()


def _return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread alone, so each worker would go on holding a large image."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def reserve_memory(size: int) -> None:
    """In a job of `overlapped`, waits until there is room for `size` more bytes. They are held until the job ends."""
    if memory := getattr(_worker, "memory", None):
        memory.reserve(size)


def overlapped[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Sequence[Job], progress: Progress | None = None, threads: int | None = None
) -> Iterator[Outcome]:
    """Each job's outcome, in order. Large files take turns, because the readers call `reserve_memory`."""
    memory = _Memory()

    def guarded(job: Job) -> Outcome:
        _worker.memory = memory
        try:
            return work(job)
        finally:
            memory.release()

    pool = ThreadPoolExecutor(threads or min((os.cpu_count() or 1) + 2, _MOST_WORKERS))
    try:
        for done, outcome in enumerate(pool.map(guarded, jobs), 1):
            if progress:
                progress(done, len(jobs))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
