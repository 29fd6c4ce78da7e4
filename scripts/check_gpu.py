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
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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


# The slowest to compile come last, so that they get the time that is left.
JOBS = {
    "loader": Job("loader"),
    "peer": Job("peer", "torch"),
    "jax": Job("ours", "jax"),
    "tensorflow": Job("ours", "tensorflow"),
    # Keras scales a float16 loss with a branch, at which PyTorch waits for the GPU. bfloat16 needs no scaling.
    "torch": Job("ours", "torch", "mixed_bfloat16"),
    "peer-compiled": Job("peer", "torch", compiled=True),
    "torch-compiled": Job("ours", "torch", "mixed_bfloat16", compiled=True),
}


def install_wheels(site: Path) -> None:
    """Installs the packed wheels beside the machine's own packages, which stay as they are."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
    command += ["--root-user-action=ignore", f"--target={site}"]
    subprocess.run([*command, *sorted(PACK.glob("wheels/*.whl"))], check=True)


def run(job: Job, settings: dict[str, Any], scratch: Path, log: Path, seconds: float) -> dict[str, Any]:
    """What the job reported before it ended or ran out of time, and its `outcome`."""
    work = Path(tempfile.mkdtemp(dir=scratch))
    settings = settings | {"data": str(PACK / "data"), "work": str(work), "dtype": job.dtype, "compiled": job.compiled}
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (PACK, PACK / "scripts", scratch / "site"))),
        "KERAS_BACKEND": job.backend or "",
        "KZOO_CACHE": str(scratch / "cache"),
        "JAX_COMPILATION_CACHE_DIR": str(scratch / "jax"),  # so that resuming need not compile again
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],  # the peer uses one
    }
    command = [sys.executable, "-u", "-m", "gpu_check.jobs", job.function, json.dumps(settings)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=work, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            outcome = "failed" if process.wait(seconds) else "ok"
        except subprocess.TimeoutExpired:
            outcome = "out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with its workers
            process.wait()
    report = work / "report.json"
    return (json.loads(report.read_text()) if report.exists() else {}) | {"outcome": outcome}


def table(results: dict[str, dict[str, Any]]) -> str:
    """A row for each job. The speed-up is over the faster of the peer's runs."""
    peer = max((result.get("speed", 0) for name, result in results.items() if name.startswith("peer")), default=0)
    columns = {
        "device": "{}",
        "speed": "{:.0f} images/s",
        "speed-up": "{:.2f}x",
        "GPU busy": "{:.0f}%",
        "resumed": "{}",
        "test Dice": "{:.3f}",
        "took": "{:.0f} s",
        "outcome": "{}",
    }
    rows = [["", *columns]]
    for name, result in results.items():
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
    """Runs the jobs one after another, and fails unless all of them finish."""
    options, results = parse_options(), {}
    deadline = time.monotonic() + 60 * options.minutes
    settings = (TINY if options.tiny else FULL) | {"model": options.model}
    settings["batch_size"] = options.batch_size or settings["batch_size"]
    names = options.only or [name for name, job in JOBS.items() if not job.backend or find_spec(job.backend)]
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        install_wheels(Path(scratch, "site"))
        for name in names:
            start, log = time.monotonic(), options.out / f"{name}.log"
            # Half of what is left, so that one job that hangs does not cost all the others.
            seconds = (deadline - start) / (1 if name == names[-1] else 2)
            results[name] = run(JOBS[name], settings, Path(scratch), log, seconds)
            results[name]["took"] = time.monotonic() - start
            print(f"{name}: {results[name]['outcome']}", flush=True)
            if results[name]["outcome"] != "ok":
                print(log.read_text(errors="replace")[-1200:], flush=True)
            (options.out / "results.json").write_text(json.dumps({"settings": settings, "results": results}, indent=2))
    print(f"\n{settings}\n{table(results)}")
    sys.exit(any(result["outcome"] != "ok" for result in results.values()))


if __name__ == "__main__":
    main()
