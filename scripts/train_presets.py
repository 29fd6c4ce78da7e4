"""Runs the recipes in `recipes.py`, and scores each run once on its test split. A stopped run resumes.

presets  train the starting weights further, as the built-in presets were (CPU)
gates    the three gated U-Nets for equal steps, with a picture of their gates (CPU)
full     every preset from the start (GPU)
papers   the papers' own recipes and ablations (GPU)
peer     segmentation_models.pytorch's U-Net by the recipes of `full` (GPU)
"""

import argparse
import json
import shutil
import subprocess
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from benchmarks.timing import SCRIPTS
from benchmarks.timing import run as run_process
from preset_facts import FACTS, starting_model
from recipes import FULL, GATES, PAPERS, PRESETS, Run

import kzoo
from kzoo.core.spec import Score
from kzoo.hub.catalogue import BUILT_IN, describe
from kzoo.models.imagenet import imagenet_file
from kzoo.report.figures import attention_figure

GROUPS = {"presets": PRESETS, "gates": GATES, "full": FULL, "papers": PAPERS, "peer": FULL}
LEAST_GAIN = 0.002  # in Dice: less is not worth new weights in the repository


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


def train(run: Run, out: Path, options: argparse.Namespace) -> str:
    """Trains unless the run is finished. Returns its speed."""
    if (out / "config.json").exists():
        return ""
    facts, speed, start = FACTS[run.preset], Throughput(), None
    if run.later:
        train(replace(run, later=None), start := out / "before", options)
    elif not run.architecture:
        starting_model(run.preset, options.weights).save_to_preset(start := out / "start")
    kzoo.train(
        options.data / facts.data / "train",
        out,
        preset=start,
        architecture=run.architecture,
        arguments=run.arguments,
        recipe=run.later or run.recipe,
        spec=facts.spec,
        callbacks=[speed],
        verbose=2,
    )
    busy = f", GPU {np.mean(speed.busy):.0f}% busy" if speed.busy else ""
    return f", {speed.rate * run.recipe.batch_size:.0f} images/s{busy}"


def package(name: str, trained: Path, data: Path) -> None:
    """Makes the run the built-in preset, if its int8 weights clearly beat the present ones on the test split."""
    facts, model = FACTS[name], kzoo.from_preset(trained)
    model.spec = facts.spec
    model.save_to_preset(trained / "int8", int8=True)
    model = kzoo.from_preset(trained / "int8")
    evaluation = kzoo.evaluate(data / facts.data / "test", trained / "int8")
    mean, low, high = evaluation.summary[facts.spec.classes[0]]["dice"]
    if mean < LEAST_GAIN + max((score.value for score in describe(name)[1].scores), default=0):
        print(f"{name}: {mean:.4f} is no clear gain, so the preset stays")
        return
    protocol = f"mean of {len(evaluation.cases)} cases, per {evaluation.per}; 95% interval {low:.4f} to {high:.4f}"
    score = Score(metric="dice", value=round(mean, 4), dataset=facts.test_set, protocol=protocol)
    model.lineage.describe(model, facts.with_cases(data).model_copy(update={"name": name, "scores": (score,)}))
    model.save_to_preset(BUILT_IN / name, int8=True)


def picture_gates(runs: Path, data: Path) -> None:
    """The plain gate beside the Chan-Vese gate, on the first test patient's fullest slice."""
    pairs = kzoo.data.find_pairs(data / "lgg" / "test")[:20]
    scan, truth = max((pair.read(kzoo.ImageSpec()) for pair in pairs), key=lambda read: np.count_nonzero(read[1]))
    maps = {
        name: kzoo.from_preset(runs / name).attention_maps(scan) for name in ("AttentionUNet", "ChanVeseAttentionUNet")
    }
    columns = {name.removesuffix("UNet"): 255 * np.stack(list(gates.values())) for name, gates in maps.items()}
    gates = list(maps["AttentionUNet"])
    attention_figure(scan.pixels[0], gates, columns | {"truth": np.repeat(truth, len(gates), 0)}).savefig(
        runs / "gates.png"
    )


def report(group: str, name: str, run: Run, options: argparse.Namespace) -> None:
    facts, out = FACTS[run.preset], options.runs / group / name
    if options.steps:
        run = replace(
            run, later=None, recipe=replace(run.recipe, epochs=1, steps_per_epoch=options.steps, batch_size=2)
        )
    if group == "peer":
        arguments = (
            options.data / facts.data,
            json.dumps(asdict(run.recipe)),
            facts.spec.model_dump_json(),
            imagenet_file(),
        )
        peer = json.loads(run_process(options.peer_python, SCRIPTS / "train_peer.py", *arguments).splitlines()[-1])
        dice, speed = peer["dice"], f", {peer['speed']:.0f} images/s"
    else:
        speed, evaluation = train(run, out, options), kzoo.evaluate(options.data / facts.data / "test", out)
        evaluation.save(out / "test")
        dice = next(iter(evaluation.summary.values()))["dice"]
    print(f"{group} {name}: test Dice {dice[0]:.4f} ({dice[1]:.4f} to {dice[2]:.4f}){speed}", flush=True)
    if options.package and group in ("presets", "full"):
        package(name, out, options.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    parser.add_argument("--data", type=Path, required=True, help="holds SET/train and SET/test for each data set")
    parser.add_argument("--weights", type=Path, help="the starting weights, for `presets`")
    parser.add_argument("--peer-python", help="the Python of the peers' environment, for `peer`")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the runs go")
    parser.add_argument("--only", nargs="+", help="the names of the runs to do")
    parser.add_argument("--steps", type=int, help="rehearse with so many small steps")
    parser.add_argument("--package", action="store_true", help="replace each built-in preset that a run beats")
    options = parser.parse_args()
    for group, needed in (("presets", "weights"), ("peer", "peer_python")):
        if group in options.groups and not getattr(options, needed):
            parser.error(f"`{group}` needs --{needed.replace('_', '-')}")
    for group in options.groups:
        for name, run in GROUPS[group].items():
            if name in (options.only or [name]):
                report(group, name, run, options)
        if group == "gates" and not options.only:
            picture_gates(options.runs / group, options.data)


if __name__ == "__main__":
    main()
