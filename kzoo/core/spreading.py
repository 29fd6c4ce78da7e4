"""Runs jobs in this process's threads, or on a Dask cluster whose workers share its storage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from kzoo.core.errors import InputError, KzooError, naming_extra
from kzoo.core.workers import overlapped

_AHEAD = 3  # jobs that wait for each of the cluster's threads
_PATIENCE_SECONDS = 30


def spread[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Sequence[Job], client: Any = None, threads: int | None = None
) -> Iterator[Outcome]:
    """Each job's outcome, in no particular order. A job may be run twice, if its worker is lost.

    Args:
        client: A `dask.distributed.Client`. `work` and the jobs must then survive pickling.
        threads: How many jobs run at once without one.
    """
    if client is None:
        yield from overlapped(work, jobs, threads=threads)
        return
    from distributed import KilledWorker, as_completed

    waiting, running, started = iter(jobs), as_completed(loop=client.loop), set[Any]()

    def start_more() -> None:
        # Only a few at a time, so that outcomes never pile up. Workers may come and go meanwhile.
        room = _AHEAD * max(sum(client.nthreads().values()), 1) - len(started)
        if some := list(islice(waiting, max(room, 0))):
            started.update(futures := client.map(work, some, pure=False))
            running.update(futures)

    try:
        start_more()
        for future in running:
            started.discard(future)
            outcome = future.result()
            start_more()
            yield outcome
    except KilledWorker as error:
        raise KzooError("One job has ended several workers in turn. Give each worker 2 GB for each thread.") from error
    finally:
        client.cancel(list(started))


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or None without one."""
    if address is None:
        yield None
        return
    with naming_extra("dask", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client:
        yield client
