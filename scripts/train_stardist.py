"""Trains StarDist on the data and split of the nuclei presets, for a given CPU time. Run it again to resume.

It needs an environment with `stardist`, `tensorflow` and OpenCV, and does not import kzoo:

    python scripts/train_stardist.py DATA/objects RUNS/stardist

`StarDist2D(None, "model", RUNS/stardist)` then loads the weights and the optimised thresholds.
"""

import argparse
import os
from pathlib import Path
from typing import Any

os.environ.update(
    OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", TF_ENABLE_ONEDNN_OPTS="1"
)

import cv2
import numpy as np
from csbdeep.utils import normalize
from long_run.progress import Progress
from nuclei.crops import cut, sampling_odds
from nuclei.split import Sample, read_split
from stardist.models import Config2D, StarDist2D, StarDistData2D

SIDE, BATCH_SIZE, PEAK_RATE = 160, 4, 1e-3


def batches(samples: list[Sample], config: Any, rng: np.random.Generator) -> Any:
    """StarDist's own targets for our crops. It runs at an image's own scale, so its crops stay near that."""
    odds = sampling_odds(samples)
    levels = [np.percentile(sample.image, (1, 99.8)) / 255 for sample in samples]

    def draw(*_: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        index = rng.choice(len(samples), p=odds)
        image, labels = cut(samples[index], np.exp(rng.normal(0.1, 0.25)), SIDE, rng)
        low, high = levels[index]
        image = (image - low) / (high - low)
        if not samples[index].is_fluorescent:
            image = image @ (np.eye(3) + rng.normal(0, 0.05, (3, 3)))
        image = image * np.exp(rng.uniform(-0.5, 0.4)) + rng.uniform(-0.15, 0.15)
        return (image + rng.normal(0, rng.uniform(0, 0.03), (SIDE, SIDE, 1))).astype(np.float32), labels

    # The augmenter ignores these blanks and draws a crop of its own.
    images, masks = [np.zeros((SIDE, SIDE, 3), np.float32)] * BATCH_SIZE, [np.zeros((SIDE, SIDE), int)] * BATCH_SIZE
    options = {"patch_size": (SIDE, SIDE), "grid": config.grid, "augmenter": draw}
    return StarDistData2D(images, masks, BATCH_SIZE, config.n_rays, 10**7, **options)


def train(model: Any, samples: list[Sample], folder: Path, minutes: float) -> None:
    """Trains until the run has had `minutes` of CPU, with a rate that falls to zero by then."""
    model.prepare_for_training()
    network = model.keras_model
    network.optimizer.build(network.trainable_variables)
    progress = Progress(folder, [*network.weights, *network.optimizer.variables])
    source = batches(samples, model.config, np.random.default_rng(progress.step))
    while (done := progress.minutes / minutes) < 1:
        network.optimizer.learning_rate = PEAK_RATE * min((progress.step + 1) / 200, 1, (1 - done) / 0.7)
        loss = network.train_on_batch(*source[progress.step])[0]
        progress.step += 1
        if progress.step % 250 == 0:
            progress.save(loss=float(loss))
            network.reset_metrics()
    progress.save()
    network.save_weights(folder / "model" / "weights_best.h5")


def main() -> None:
    """Trains, then optimises the two thresholds on the validation split."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=120, help="core-minutes of training")
    parser.add_argument("--sets", nargs="+", default=["dsb2018", "tnbc", "monuseg"])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    training, validation = read_split(options.data, options.sets)
    model = StarDist2D(Config2D(n_channel_in=3, grid=(2, 2), train_tensorboard=False), "model", options.folder)
    train(model, training, options.folder, options.minutes)
    images = [normalize(sample.image, 1, 99.8) for sample in validation]
    model.optimize_thresholds(images, [sample.labels for sample in validation])


if __name__ == "__main__":
    main()
