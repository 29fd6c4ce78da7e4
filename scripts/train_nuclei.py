"""Trains a nuclei preset further, from the preset folder `RUNS/start/NAME`. Run it again to resume.

    TF_ENABLE_ONEDNN_OPTS=1 python scripts/train_nuclei.py unet_nuclei DATA RUNS

It writes the preset folder `RUNS/NAME/preset`. docs/nuclei.md names the commit whose recipes made the built-in ones.
"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from long_run.loop import run
from long_run.precision import training_policy
from long_run.schedule import Schedule, parse_options
from nuclei.facts import FACTS
from nuclei.scenes import Scenes
from nuclei.split import Sample, read_split
from photographs import photographs
from regions.cases import read_images

import kzoo
from kzoo.inference import Network
from kzoo.instances.decoding import decode_instances
from kzoo.instances.heads import WORKING_DIAMETER
from kzoo.instances.matching import Overlaps
from kzoo.layers.base import Tensor
from kzoo.losses import InstanceLoss

SIDE = 160


class Recipe(NamedTuple):
    """One preset's run. `sections` is how much more often than usual H&E sections are drawn."""

    schedule: Schedule
    sections: float = 1


RECIPES = {
    "unet_nuclei": Recipe(Schedule(3_250, 6e-4, muon=True)),
    "unet_nuclei_he": Recipe(Schedule(30_000, 1e-3, muon=True), sections=2.2),
}


def validate_on(network: Network, samples: list[Sample]) -> dict[str, float]:
    """Each set's average precision, with every image at its true scale."""
    scores: dict[str, list[float]] = {}
    for sample in samples:
        zoom = WORKING_DIAMETER / sample.diameter
        method = cv2.INTER_LINEAR if zoom > 1 else cv2.INTER_AREA
        heads = network.run(cv2.resize(sample.image, None, fx=zoom, fy=zoom, interpolation=method)[None])[0][0]
        found, _ = decode_instances(heads, sample.labels.shape, network.spec.least_score, network.stride)
        overlaps = Overlaps.of(sample.labels, found)
        scores.setdefault(f"{sample.source} AP50", []).append(overlaps.matches().average_precision)
        scores.setdefault(f"{sample.source} AJI", []).append(overlaps.aggregated_jaccard())
        scores.setdefault(f"{sample.source} mean AP", []).append(overlaps.mean_average_precision())
    return {name: float(np.mean(values)) for name, values in scores.items()}


def loss_of(images: Tensor, targets: Tensor, outputs: Sequence[Tensor]) -> Tensor:
    return InstanceLoss()(targets, outputs[0])


def train(
    name: str, data: Path, runs: Path, validate: bool, minutes: float | None, batch_size: int, workers: int
) -> None:
    recipe, model = RECIPES[name], kzoo.from_preset(runs / "start" / name, dtype=training_policy())
    training, validation = read_split(data / "objects", FACTS[name].sets)
    if not validate:
        training, validation = training + validation, []
    negatives = 8 * photographs() + read_images(data / "isic" / "train", most=50)
    scenes = Scenes(training, SIDE, recipe.sections, negatives)
    run(model, recipe.schedule, partial(scenes.batch, batch_size), loss_of, runs / name, minutes, workers)
    model.save_to_preset(runs / name / "preset")
    print(name, json.dumps(validate_on(model.network, validation)))


if __name__ == "__main__":
    train(**vars(parse_options(__doc__, RECIPES)))
