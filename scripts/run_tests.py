"""Runs every test on TensorFlow, and beside that the backend-dependent ones on JAX and on PyTorch."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SELECTIONS = {"tensorflow": [], "jax": ["-m", "backend"], "torch": ["-m", "backend"]}


def passes(backend: str) -> bool:
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "no:cacheprovider", *SELECTIONS[backend], *sys.argv[1:]],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"KERAS_BACKEND": backend},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(f"== {backend}\n{finished.stdout}", flush=True)
    return finished.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(min(len(SELECTIONS), os.cpu_count() or 1)) as pool:
        sys.exit(0 if all(list(pool.map(passes, SELECTIONS))) else 1)
