"""Prints the tables of docs/figures.md that need no training: scores, ranking without labels, and model sizes."""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
from preset_facts import FACTS
from scipy.stats import spearmanr

import kzoo
from kzoo.engine.compiled import Engine
from kzoo.hub.catalogue import open_preset

SHOWN = ("iou", "precision", "sensitivity", "accuracy", "fpr", "fnr", "hausdorff_directed", "hausdorff", "hausdorff95")


class FlipAveraged(Engine):
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        plain, flipped = super().run(batch), super().run(batch[:, :, ::-1])
        return [(one + other[:, :, ::-1]) / 2 for one, other in zip(plain, flipped, strict=True)]


def scores(name: str, test: Path) -> dict[str, str]:
    engine = kzoo.load_engine(name)
    evaluation = kzoo.evaluate(test, engine)
    ranking = spearmanr([(case["confidence"], case["dice"]) for case in evaluation.cases]).statistic
    return {
        "Dice": "{:.4f} ({:.3f} to {:.3f})".format(*evaluation.summary[engine.spec.classes[0]]["dice"]),
        "Worst case's Dice": f"{min(case['dice'] for case in evaluation.cases):.3f}",
        **{score: f"{evaluation.mean(score):.4g}" for score in SHOWN},
        "Dice with `--largest`": f"{kzoo.evaluate(test, engine, largest=True).mean():.4f}",
        "Dice averaged over a flip": f"{kzoo.evaluate(test, FlipAveraged(open_preset(name))).mean():.4f}",
        "Spearman of confidence and Dice": f"{ranking:.2f}",
    }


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
    columns = {facts.data: scores(name, data / facts.data / "test") for name, facts in FACTS.items()}
    print("| |", " | ".join(columns), "|")
    for row in columns["lgg"]:
        print("|", row, "|", " | ".join(column[row] for column in columns.values()), "|")
    models = {name: kzoo.from_preset(name) for name in FACTS}
    models["CBAMUNet()"] = kzoo.models.CBAMUNet(imagenet=False)
    models["CBAMUNet(**CBAMUNet.PAPER)"] = kzoo.models.CBAMUNet(**kzoo.models.CBAMUNet.PAPER, imagenet=False)
    for name, model in models.items():
        print(f"| `{name}` | {model.count_params() / 1e6:.1f}M | {giga_macs(model):.2f} |")


if __name__ == "__main__":
    main()
