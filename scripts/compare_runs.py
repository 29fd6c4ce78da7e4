"""Scores finished runs on the test splits: the peer beside each region preset, and the three gated U-Nets.

    python scripts/compare_runs.py DATA RUNS

It prints those two tables of docs/figures.md, and draws docs/gates.png. Runs that `RUNS` lacks are left out.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.peer_training import Peer
from preset_facts import FACTS, evaluate_on
from regions.recipes import GATES, LGG
from safetensors.torch import load_file

import kzoo
from kzoo.evaluation.summary import bootstrap
from kzoo.report.figures import attention_figure

PICTURE = Path(__file__).parents[1] / "docs" / "gates.png"


def print_rows(data: Path, preset: str, models: dict[str, Any]) -> None:
    """Each model's Dice on the preset's test sets, and its lead over the first model, case by case."""
    for source in FACTS[preset].sets:
        first = None
        for title, model in models.items():
            dice = np.array([case["dice"] for case in evaluate_on(data, source, model).cases])
            first = dice if first is None else first
            cells = ("{:.4f} ({:.4f} to {:.4f})".format(*bootstrap(values)) for values in (dice, dice - first))
            print("|", " | ".join((source, title, *cells)), "|", flush=True)


def draw_gates(data: Path, runs: Path) -> None:
    """The plain gate beside the Chan-Vese gate, on the fullest of the first test slices."""
    pairs = kzoo.data.find_pairs(data / "lgg" / "test")[:20]
    scan, _ = max((pair.read(kzoo.ImageSpec()) for pair in pairs), key=lambda read: np.count_nonzero(read[1]))
    columns = {}
    for name in ("AttentionUNet", "ChanVeseAttentionUNet"):
        maps = kzoo.load_engine(runs / name / "preset").attention_maps(scan)
        columns[name.removesuffix("UNet")] = 255 * np.stack(list(maps.values()))
    figure = attention_figure(scan.pixels[0], list(maps), columns)
    figure.axes[0].remove()  # the scan is not this project's to publish
    figure.savefig(PICTURE, bbox_inches="tight")


def compare(data: Path, runs: Path) -> None:
    for name, facts in FACTS.items():
        if (weights := runs / f"peer_{name}.safetensors").exists():
            peer = Peer(facts.spec)
            peer.model.eval().load_state_dict(load_file(weights))
            print_rows(data, name, {"peer": peer, name: name})
    if all((runs / name / "preset").exists() for name in GATES):
        print_rows(data, LGG, {name: runs / name / "preset" for name in GATES})
        draw_gates(data, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds SET/test for each data set")
    parser.add_argument("runs", type=Path)
    compare(**vars(parser.parse_args()))
