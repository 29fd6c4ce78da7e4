"""Times a slide on a Dask cluster of one-core workers on this machine. It needs Linux."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import kzoo

PRESET = "unet_nuclei_he"


class Times(NamedTuple):
    """A run's seconds on the clock, its tiles, and the CPU seconds of each part of the cluster."""

    seconds: float
    tiles: int
    scheduler: float
    workers: float
    writer: float


def on_cluster(slide: Path, out: Path, workers: int) -> Times:
    from distributed import Client

    address, totals = out.with_suffix(".json"), []
    common = ["--scheduler-file", str(address), "--host", "127.0.0.1", "--no-dashboard"]
    dask, cores = [sys.executable, "-m", "dask"], sorted(os.sched_getaffinity(0))[:workers]
    commands = [[*dask, "scheduler", "--port", "0", *common]]
    commands += [
        ["taskset", "-c", str(core), *dask, "worker", "--nthreads", "1", "--no-nanny", *common] for core in cores
    ]
    quiet = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}  # it samples 100 times a second
    with ExitStack() as stack:
        for command in commands:
            stack.callback(
                stack.enter_context(subprocess.Popen(command, env=quiet, stderr=subprocess.DEVNULL)).terminate
            )
        client = stack.enter_context(Client(scheduler_file=str(address)))
        client.wait_for_workers(workers)
        # Compiled and imported before the clock starts.
        kzoo.load_engine(PRESET)
        client.run(lambda: kzoo.load_engine(PRESET) and None)

        def clocks() -> list[float]:
            on_workers = sum(client.run(lambda: time.process_time()).values())
            return [
                time.perf_counter(),
                client.run_on_scheduler(lambda: time.process_time()),
                on_workers,
                time.process_time(),
            ]

        before = clocks()
        kzoo.segment_files([slide], PRESET, out, client=client, progress=lambda _, total: totals.append(total))
        seconds, *used = (end - start for start, end in zip(before, clocks(), strict=True))
    return Times(seconds, totals[-1], *used)
