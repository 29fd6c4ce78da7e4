"""Trains the weights of a nuclei preset on one core. Run the same command again to resume.

    python scripts/train_nuclei.py unet_nuclei DATA/objects RUNS
    python scripts/train_nuclei.py unet_nuclei_he DATA/objects RUNS

`RUNS/NAME/weights.safetensors` holds the averaged weights so far, by the names of `named_weights()`.
"""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

os.environ.update(KERAS_BACKEND="tensorflow", TF_ENABLE_ONEDNN_OPTS="1")
os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

import cv2
import keras
import numpy as np
import tensorflow as tf
from long_run.loop import Predict, Schedule, load_run, run
from nuclei.facts import FACTS, SPEC
from nuclei.scenes import Scenes
from nuclei.split import Sample, read_split
from photographs import photographs

from kzoo.instances.decoding import decode_instances
from kzoo.instances.heads import DEPTH, INSIDE, WORKING_DIAMETER
from kzoo.instances.matching import Overlaps
from kzoo.instances.targets import encode_targets
from kzoo.losses import InstanceLoss
from kzoo.models.slim_unet import SlimUNet

SIDE, BATCH_SIZE = 160, 8


@dataclass(frozen=True)
class Recipe:
    """One preset's run.

    Attributes:
        base: The run whose weights this one starts from, if not ImageNet's.
        sections: How much more often than usual H&E sections are drawn.
        has_negatives: Whether ordinary photographs are drawn too.
    """

    schedule: Schedule
    base: str | None = None
    sections: float = 1
    has_negatives: bool = False


RECIPES = {
    "unet_nuclei": Recipe(Schedule(24_000, 5_000, 2e-3)),
    "unet_nuclei_he": Recipe(Schedule(24_000, 0, 8e-4), base="unet_nuclei", sections=2.2, has_negatives=True),
}


def starting_model(recipe: Recipe, runs: Path) -> SlimUNet:
    """The network before the run's first step."""
    keras.utils.set_random_seed(0)
    model = SlimUNet(spec=SPEC, imagenet=recipe.base is None, dtype="mixed_bfloat16")
    if recipe.base:
        load_run(model, runs / recipe.base)
    else:
        kernel, bias = model.get_layer("head").get_weights()
        bias[[INSIDE, DEPTH]] = -1.5, -2.5  # most pixels are background
        model.get_layer("head").set_weights([0.1 * kernel, bias])
    return model


def validate(predict: Predict, samples: list[Sample], least_score: float) -> dict[str, float]:
    """Each set's average precision, with every image at its true scale."""
    scores: dict[str, list[float]] = {}
    for sample in samples:
        zoom = WORKING_DIAMETER / sample.diameter
        method = cv2.INTER_LINEAR if zoom > 1 else cv2.INTER_AREA
        heads = predict(cv2.resize(sample.image, None, fx=zoom, fy=zoom, interpolation=method)[None])[0]
        overlaps = Overlaps.of(sample.labels, decode_instances(heads, sample.labels.shape, least_score)[0])
        scores.setdefault(f"{sample.source} AP50", []).append(overlaps.matches().average_precision)
        scores.setdefault(f"{sample.source} AJI", []).append(overlaps.aggregated_jaccard())
        scores.setdefault(f"{sample.source} mean AP", []).append(overlaps.mean_average_precision())
    return {name: float(np.mean(values)) for name, values in scores.items()}


def train(name: str, data: Path, runs: Path) -> None:
    """Takes the run from its last checkpoint to its last step."""
    recipe = RECIPES[name]
    training, validation = read_split(data, FACTS[name].sets)
    scenes = Scenes(training, SIDE, recipe.sections, photographs() if recipe.has_negatives else ())

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([recipe.schedule.steps, step])
        images, labels = zip(*(scenes.draw(rng) for _ in range(BATCH_SIZE)), strict=True)
        return np.stack(images), np.stack([encode_targets(one) for one in labels])

    def loss_of(targets: tf.Tensor, outputs: Sequence[tf.Tensor]) -> tf.Tensor:
        return InstanceLoss()(targets, outputs[0])

    scores = partial(validate, samples=validation, least_score=FACTS[name].least_score)
    run(starting_model(recipe, runs), recipe.schedule, batch_at, loss_of, scores, runs / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    cv2.setNumThreads(1)
    train(**vars(parser.parse_args()))
