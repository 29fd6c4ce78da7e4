"""Trains the weights of a nuclei preset on one core. Run the same command again to resume.

    python scripts/train_nuclei.py unet_nuclei DATA/objects RUNS
    python scripts/train_nuclei.py unet_nuclei_he DATA/objects RUNS

`RUNS/NAME/weights.safetensors` holds the averaged weights so far, by the names of `named_weights()`.
"""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ.update(KERAS_BACKEND="tensorflow", TF_ENABLE_ONEDNN_OPTS="1")
os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

import cv2
import keras
import numpy as np
import tensorflow as tf
from nuclei.facts import FACTS, SPEC
from nuclei.muon import KernelMuon
from nuclei.progress import Progress
from nuclei.scenes import Scenes
from nuclei.split import Sample, read_split
from photographs import photographs
from safetensors.numpy import load_file, save

from kzoo.core.atomic import write_bytes
from kzoo.instances.decoding import decode_instances
from kzoo.instances.heads import DEPTH, INSIDE, WORKING_DIAMETER
from kzoo.instances.matching import Overlaps
from kzoo.instances.targets import encode_targets
from kzoo.losses import InstanceLoss
from kzoo.models.slim_unet import SlimUNet

SIDE, BATCH_SIZE = 160, 8
WARM_UP, SAVE_EVERY, VALIDATE_EVERY = 200, 250, 4000  # steps
AVERAGE_EVERY, AVERAGE_RATE = 10, 0.02  # the average remembers about 500 steps


@dataclass(frozen=True)
class Recipe:
    """One preset's run.

    Attributes:
        live_steps: Batch normalisation is fixed after these. A step is then a third faster, and sees what
            inference will see.
        base: The run whose weights this one starts from, if not ImageNet's.
        sections: How much more often than usual H&E sections are drawn.
        has_negatives: Whether ordinary photographs are drawn too.
    """

    steps: int
    live_steps: int
    peak_rate: float
    base: str | None = None
    sections: float = 1
    has_negatives: bool = False

    def rate(self, step: int) -> float:
        """Rises, holds, and falls to zero over the last four fifths."""
        return self.peak_rate * min((step + 1) / WARM_UP, 1, (1 - step / self.steps) / 0.8)


RECIPES = {
    "unet_nuclei": Recipe(24_000, 5_000, 2e-3),
    "unet_nuclei_he": Recipe(24_000, 0, 8e-4, base="unet_nuclei", sections=2.2, has_negatives=True),
}


def starting_model(recipe: Recipe, runs: Path) -> SlimUNet:
    """The network before the run's first step."""
    keras.utils.set_random_seed(0)
    model = SlimUNet(spec=SPEC, imagenet=recipe.base is None, dtype="mixed_bfloat16")
    if recipe.base:
        weights = load_file(runs / recipe.base / "weights.safetensors")
        for name, variable in model.named_weights().items():
            variable.assign(weights[name])
    else:
        kernel, bias = model.get_layer("head").get_weights()
        bias[[INSIDE, DEPTH]] = -1.5, -2.5  # most pixels are background
        model.get_layer("head").set_weights([0.1 * kernel, bias])
    return model


def validate(predict: Callable[[np.ndarray], tf.Tensor], samples: list[Sample], least_score: float) -> dict[str, float]:
    """Each set's average precision, with every image at its true scale."""
    scores: dict[str, list[float]] = {}
    for sample in samples:
        zoom = WORKING_DIAMETER / sample.diameter
        method = cv2.INTER_LINEAR if zoom > 1 else cv2.INTER_AREA
        heads = predict(cv2.resize(sample.image, None, fx=zoom, fy=zoom, interpolation=method)).numpy()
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
    model = starting_model(recipe, runs)
    average = SlimUNet(spec=SPEC, imagenet=False, dtype="mixed_bfloat16")
    average.set_weights(model.get_weights())
    network, averaged_network = model.with_gates(), average.with_gates()
    optimizer = KernelMuon(recipe.peak_rate, weight_decay=0.03, beta_2=0.99, global_clipnorm=2.0)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    optimizer.build(model.trainable_variables)
    progress = Progress(runs / name, [*model.weights, *average.weights, *optimizer.variables])

    @tf.function
    def take_step(images: tf.Tensor, targets: tf.Tensor, is_live: bool) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = InstanceLoss()(targets, tf.nest.flatten(network(images, training=is_live))[0])
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    @tf.function
    def update_average() -> None:
        for mean, weight in zip(average.weights, model.weights, strict=True):
            mean.assign_add(AVERAGE_RATE * (weight - mean))

    @tf.function(input_signature=[tf.TensorSpec((None, None, 3), "uint8")])
    def predict(image: tf.Tensor) -> tf.Tensor:
        return tf.nest.flatten(averaged_network(tf.cast(image[None], "float32")))[0][0]

    losses = []
    while progress.step < recipe.steps:
        rng = np.random.default_rng([recipe.steps, progress.step])  # a resumed run draws the same examples
        images, labels = zip(*(scenes.draw(rng) for _ in range(BATCH_SIZE)), strict=True)
        targets = np.stack([encode_targets(one) for one in labels])
        optimizer.learning_rate = recipe.rate(progress.step)
        losses.append(float(take_step(np.stack(images, dtype=np.float32), targets, progress.step < recipe.live_steps)))
        if not np.isfinite(losses[-1]):
            raise SystemExit(f"The loss is not finite at step {progress.step}. The last checkpoint is kept.")
        progress.step += 1
        if progress.step % AVERAGE_EVERY == 0:
            update_average()
        is_last = progress.step == recipe.steps
        if is_last or progress.step % SAVE_EVERY == 0:
            is_due = is_last or progress.step % VALIDATE_EVERY == 0
            scores = validate(predict, validation, FACTS[name].least_score) if is_due else {}
            weights = {path: variable.numpy() for path, variable in average.named_weights().items()}
            write_bytes(runs / name / "weights.safetensors", save(weights))
            progress.save(loss=float(np.mean(losses)), **scores)
            losses.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    cv2.setNumThreads(1)
    train(**vars(parser.parse_args()))
