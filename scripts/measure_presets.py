"""Prints the tables of docs/figures.md that need no training: scores, confidence, and model sizes."""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
from preset_facts import FACTS, evaluate_on
from scipy.stats import spearmanr

import kzoo
from kzoo.engine.compiled import Engine
from kzoo.hub.catalogue import open_preset

PICTURE_SETS = ("drosophila", "herlev", "isic")
SHOWN = ("iou", "precision", "sensitivity", "accuracy", "fpr", "fnr", "hausdorff_directed", "hausdorff", "hausdorff95")


class FlipAveraged(Engine):
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        plain, flipped = super().run(batch), super().run(batch[:, :, ::-1])
        return [(plain[0] + flipped[0][:, :, ::-1]) / 2, *plain[1:]]


def scores(name: str, data: Path, source: str) -> dict[str, str]:
    engine = kzoo.load_engine(name)
    evaluation = evaluate_on(data, source, engine)
    flipped = evaluate_on(data, source, FlipAveraged(open_preset(name)))
    return {
        "Dice": "{:.4f} ({:.3f} to {:.3f})".format(*evaluation.summary[engine.spec.classes[0]]["dice"]),
        "Worst case's Dice": f"{min(case['dice'] for case in evaluation.cases):.3f}",
        **{score: f"{evaluation.mean(score):.4g}" for score in SHOWN},
        "Median error in size": f"{np.median([abs(case['size_error']) for case in evaluation.cases]):.1%}",
        "Dice with `--largest`": f"{evaluate_on(data, source, engine, largest=True).mean():.4f}",
        "Dice averaged over a flip": f"{flipped.mean():.4f}",
    }


def print_confidence(name: str, data: Path) -> None:
    """Against the Dice, on a preset's own test cases and on a spread of the other picture sets'."""
    engine, own = kzoo.load_engine(name), FACTS[name].sets
    home = [case for source in own for case in evaluate_on(data, source, engine).cases]
    others = (kzoo.data.find_pairs(data / source / "test") for source in PICTURE_SETS if source not in own)
    outside = [case for pairs in others for case in kzoo.evaluate(pairs[::10], engine, volume=False).cases]
    for title, cases in (("own", home), ("own and other", home + outside)):
        both = np.array([(case["confidence"], case["dice"]) for case in cases])
        error, ranking = np.abs(np.diff(both)).mean(), spearmanr(both).statistic
        print(f"| `{name}`, {len(cases)} {title} cases | error {error:.3f} | Spearman {ranking:.2f} |")
    print(f"| `{name}` | empty for {np.mean([not case['pixels'] for case in outside]):.0%} of other cases |")


def giga_macs(model: Any) -> float:
    """The multiply-adds of the convolutions, for one 256² image."""
    import tensorflow as tf

    graph = tf.function(lambda image: model(image)).get_concrete_function(tf.TensorSpec((1, 256, 256, 3))).graph
    convolutions = (op for op in graph.get_operations() if op.type == "Conv2D")
    return sum(math.prod(op.outputs[0].shape) * math.prod(op.inputs[1].shape[:3]) for op in convolutions) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds SET/test for each data set")
    data = parser.parse_args().data
    columns = {
        source: scores(name, data, source) for name, facts in FACTS.items() for source in facts.tests | facts.outside
    }
    print("| |", " | ".join(columns), "|")
    for row in columns["lgg"]:
        print("|", row, "|", " | ".join(column[row] for column in columns.values()), "|")
    for name in FACTS:
        print_confidence(name, data)
    models = {name: kzoo.from_preset(name) for name in FACTS}
    models["CBAMUNet()"] = kzoo.models.CBAMUNet(imagenet=False)
    models["CBAMUNet(**CBAMUNet.PAPER)"] = kzoo.models.CBAMUNet(**kzoo.models.CBAMUNet.PAPER, imagenet=False)
    for name, model in models.items():
        print(f"| `{name}` | {model.count_params() / 1e6:.1f}M | {giga_macs(model):.2f} |")


if __name__ == "__main__":
    main()
