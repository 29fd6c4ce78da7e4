"""Loads numbered batches ahead of their use, in threads or in worker processes."""

import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

_IDLE_SECONDS = 120  # after which a worker ends, so that a killed run leaves none behind
_MOST_PROCESSES = 16
_worker_load: Callable[[int], Any]  # set in each worker process


def usable_cores() -> int:
    """The cores that this process may run on. On a cluster they are often fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spare_cores() -> int:
    """The cores for worker processes. Two are left to drive the GPU."""
    return min(usable_cores() - 2, _MOST_PROCESSES)


@contextmanager
def prefetched[Batch](load: Callable[[int], Batch], steps: range, threads: int) -> Iterator[Callable[[int], Batch]]:
    """A function from a position in `steps` to that step's batch. Each call also starts on the next few.

    Positions may be asked for in any order and from any thread: Keras looks at the first batches, then starts again.
    """
    pool, lock = ThreadPoolExecutor(threads), threading.Lock()
    started: dict[int, Future[Batch]] = {}

    def get(position: int) -> Batch:
        nonlocal started
        wanted = steps[position : position + threads + 2]
        with lock:
            started = {step: started.get(step) or pool.submit(load, step) for step in wanted}
            batch = started[wanted[0]]
        return batch.result()

    try:
        yield get
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_processes[Batch](load: Callable[[int], Batch], processes: int) -> Iterator[Callable[[int], Batch]]:
    """`load`, but run by worker processes while the calling thread waits. Linux only.

    Part of augmentation holds the GIL. That limits what threads can load, and slows the one that drives the GPU.
    """
    # loky neither forks, which is unsafe beside CUDA, nor runs the user's script again, as `multiprocessing` does.
    import loky

    # As bytes, or each worker's start would wait for the last one's imports.
    start = {"initializer": _start_worker, "initargs": (pickle.dumps(load),), "env": {"OPENBLAS_NUM_THREADS": "1"}}
    with loky.ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS, **start) as pool:

        def load_elsewhere(step: int) -> Batch:
            # The pool's one pipe is too slow for pixels. A short-lived file stays in memory and is read in one call.
            with tempfile.TemporaryFile() as file:
                pool.submit(_write_batch, step, f"/proc/{os.getpid()}/fd/{file.fileno()}").result()
                return pickle.load(file)

        yield load_elsewhere


def _start_worker(pickled_load: bytes) -> None:
    global _worker_load
    _worker_load = pickle.loads(pickled_load)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the run, which then ends its workers
    cv2.setNumThreads(1)  # the other cores have workers of their own


def _write_batch(step: int, path: str) -> None:
    # Not "wb": ext4 writes a file that was truncated to the disk when it is closed.
    with Path(path).open("r+b") as file:
        pickle.dump(_worker_load(step), file, protocol=5)
