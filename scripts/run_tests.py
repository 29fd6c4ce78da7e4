"""Runs the tests: those marked `backend` on TensorFlow, JAX and PyTorch, and the others once."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The longest first, so that two cores finish together.
RUNS = (("tensorflow", "not backend"), ("jax", "backend"), ("tensorflow", "backend"), ("torch", "backend"))


def passes(run: tuple[str, str]) -> bool:
    backend, marks = run
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-ra", "--durations=5", "-p", "no:cacheprovider", "-m", marks],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"KERAS_BACKEND": backend},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(f"== {backend}: {marks}\n{finished.stdout}", flush=True)
    return finished.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(min(len(RUNS), os.cpu_count() or 1)) as pool:
        sys.exit(0 if all(list(pool.map(passes, RUNS))) else 1)
