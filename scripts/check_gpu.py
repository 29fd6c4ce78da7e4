"""Trains, resumes and segments on each installed backend, and prints the speed beside the peer's.

Run the copy that `pack_gpu_check.py` packs. It needs no network, and installs only into a temporary folder.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpu_check.turns import GO, READY, RELEASED, TIMED

PACK = Path(__file__).resolve().parents[1]
FULL = {"size": 256, "batch_size": 128, "steps": 100}
TINY = {"size": 32, "batch_size": 4, "steps": 4}


@dataclass(frozen=True)
class Job:
    """A row of the table: `function` in `gpu_check/jobs.py`, in a process of its own."""

    function: str
    backend: str | None = None
    dtype: str | None = None
    compiled: bool | None = None


JOBS = {
    "loader": Job("loader"),
    "peer": Job("peer", "torch"),
    "jax": Job("ours", "jax"),
    "tensorflow": Job("ours", "tensorflow"),
    # Keras scales a float16 loss with a branch, at which PyTorch waits for the GPU. bfloat16 needs no scaling.
    "torch": Job("ours", "torch", "mixed_bfloat16"),
    "peer-compiled": Job("peer", "torch", compiled=True),
    "torch-compiled": Job("ours", "torch", "mixed_bfloat16", compiled=True),
    "peer-predict": Job("peer_predicting", "torch"),
    **{f"{name}-predict": Job("ours_predicting", name, "mixed_float16") for name in ("jax", "tensorflow", "torch")},
}


def install_wheels(site: Path) -> None:
    """Installs the packed wheels beside the machine's own packages, which stay as they are."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
    command += ["--root-user-action=ignore", f"--target={site}"]
    subprocess.run([*command, *sorted(PACK.glob("wheels/*.whl"))], check=True)


class Running:
    """A job's process, with its workers."""

    def __init__(self, job: Job, settings: dict[str, Any], scratch: Path, log: Path) -> None:
        self.work, self.log = Path(tempfile.mkdtemp(dir=scratch)), log
        own = {"data": str(PACK / "data"), "work": str(self.work), "dtype": job.dtype, "compiled": job.compiled}
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, (PACK, PACK / "scripts", scratch / "site"))),
            "KERAS_BACKEND": job.backend or "",
            "KZOO_CACHE": str(scratch / "cache"),
            "JAX_COMPILATION_CACHE_DIR": str(scratch / "jax"),  # so that resuming need not compile again
            "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],  # the peer uses one
            # The jobs share the GPU's memory.
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        }
        command = [sys.executable, "-u", "-m", "gpu_check.jobs", job.function, json.dumps(settings | own)]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, cwd=self.work, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        self.is_late = False

    def wait(self, deadline: float, stage: str | None = None) -> None:
        """Until it reaches a stage or ends. At the deadline it is killed."""
        while self.process.poll() is None and not (stage and (self.work / stage).exists()):
            if time.monotonic() > deadline:
                self.is_late = True
                self.kill()
            time.sleep(0.05)

    def kill(self) -> None:
        """Ends it and its workers."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def result(self) -> dict[str, Any]:
        """What it reported before it ended, and its `outcome`."""
        report = self.work / "report.json"
        outcome = "out of time" if self.is_late else "failed" if self.process.returncode else "ok"
        return (json.loads(report.read_text()) if report.exists() else {}) | {"outcome": outcome}


def take_turns(jobs: Sequence[Running], seconds: float) -> None:
    """Gives the jobs half of the time to get ready. Then each is timed while the others wait, and all finish."""
    start = time.monotonic()
    for job in jobs:
        job.wait(start + seconds / 2, READY)
    for job in jobs:
        (job.work / GO).touch()
        job.wait(start + seconds, TIMED)
    print(f"Timed after {time.monotonic() - start:.0f} s", flush=True)
    for job in jobs:
        (job.work / RELEASED).touch()
    for job in jobs:
        job.wait(start + seconds)


def table(results: dict[str, dict[str, Any]]) -> str:
    """A row for each job. The speed-up is over the fastest of the peer's runs of the same kind."""
    columns = {
        "device": "{}",
        "speed": "{:.0f} images/s",
        "speed-up": "{:.2f}x",
        "GPU busy": "{:.0f}%",
        "resumed": "{}",
        "test Dice": "{:.3f}",
        "outcome": "{}",
    }
    rows = [["", *columns]]
    for name, result in results.items():
        alike = (one for one in results if one.startswith("peer") and ("predict" in one) == ("predict" in name))
        peer = max((results[one].get("speed", 0) for one in alike), default=0)
        if peer and "speed" in result:
            result = result | {"speed-up": result["speed"] / peer}
        rows.append([name, *(form.format(result[key]) if key in result else "-" for key, form in columns.items())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def parse_options() -> argparse.Namespace:
    """The command's options."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, help="the jobs to run; by default, all that are installed")
    parser.add_argument("--model", choices=("cbam", "chan-vese"), default="cbam", help="which presets' network")
    parser.add_argument("--batch-size", type=int, help=f"default: {FULL['batch_size']}")
    parser.add_argument("--minutes", type=float, default=9.5, help="for all the jobs together")
    parser.add_argument("--tiny", action="store_true", help="rehearse with a few small batches, as on a CPU")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check"), help="for the logs and results.json")
    if not (PACK / "wheels").is_dir():
        parser.error("run pack_gpu_check.py first, and then the copy of this script in the folder that it makes")
    return parser.parse_args()


def main() -> None:
    """Runs the jobs, and fails unless all of them finish."""
    options = parse_options()
    settings = (TINY if options.tiny else FULL) | {"model": options.model}
    settings["batch_size"] = options.batch_size or settings["batch_size"]
    names = options.only or [name for name, job in JOBS.items() if not job.backend or find_spec(job.backend)]
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        install_wheels(Path(scratch, "site"))
        jobs = {name: Running(JOBS[name], settings, Path(scratch), options.out / f"{name}.log") for name in names}
        try:
            take_turns(list(jobs.values()), 60 * options.minutes)
        finally:
            for job in jobs.values():
                job.kill()
        results = {name: job.result() for name, job in jobs.items()}
    for name, job in jobs.items():
        if results[name]["outcome"] != "ok":
            print(f"{name}:\n{job.log.read_text(errors='replace')[-1200:]}")
    (options.out / "results.json").write_text(json.dumps({"settings": settings, "results": results}, indent=2))
    print(f"\n{settings}\n{table(results)}")
    sys.exit(any(result["outcome"] != "ok" for result in results.values()))


if __name__ == "__main__":
    main()
