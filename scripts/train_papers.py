"""Runs the papers' own recipes and ablations, which need a GPU, and scores each once. A stopped run resumes."""

import argparse
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from paper_recipes import PAPERS, Run
from preset_facts import FACTS

import kzoo


class Throughput(keras.callbacks.Callback):
    """Steps a second in the last epoch, and how busy a GPU was at moments in it."""

    def __init__(self) -> None:
        super().__init__()
        self.rate, self.busy = 0.0, list[float]()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.start, self.monitor = time.perf_counter(), None
        if tool := shutil.which("nvidia-smi"):
            query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
            self.monitor = subprocess.Popen([tool, *query], stdout=subprocess.PIPE, text=True)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.rate = (batch + 1) / (time.perf_counter() - self.start)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor:
            self.monitor.terminate()
            self.busy = [float(reading) for reading in self.monitor.communicate()[0].split()]


def train(run: Run, data: Path, out: Path) -> str:
    """Trains unless the run is finished. Returns its speed."""
    if (out / "config.json").exists():
        return ""
    speed, network = Throughput(), {"architecture": run.architecture, "arguments": run.arguments}
    options: Any = {"recipe": run.recipe, "spec": FACTS[run.preset].spec, "callbacks": [speed], "verbose": 2}
    kzoo.train(data / "train", out, **network | options)
    busy = f", GPU {np.mean(speed.busy):.0f}% busy" if speed.busy else ""
    return f", {speed.rate * (run.recipe.batch_size or 0):.0f} images/s{busy}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds SET/train and SET/test for each data set")
    parser.add_argument("runs", type=Path, help="where the runs go")
    parser.add_argument("--only", nargs="+", choices=PAPERS, default=list(PAPERS))
    parser.add_argument("--steps", type=int, help="rehearse with so many small steps")
    options = parser.parse_args()
    for name in options.only:
        run, out = PAPERS[name], options.runs / name
        if options.steps:
            run = run._replace(recipe=replace(run.recipe, epochs=1, steps_per_epoch=options.steps, batch_size=2))
        data = options.data / FACTS[run.preset].sets[0]
        speed, evaluation = train(run, data, out), kzoo.evaluate(data / "test", out)
        evaluation.save(out / "test")
        dice = next(iter(evaluation.summary.values()))["dice"]
        print(f"{name}: test Dice {dice[0]:.4f} ({dice[1]:.4f} to {dice[2]:.4f}){speed}", flush=True)


if __name__ == "__main__":
    main()
