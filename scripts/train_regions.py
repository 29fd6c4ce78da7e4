"""Trains the weights of a region preset, or one of the three gated U-Nets, on one core. Run it again to resume.

    python scripts/train_regions.py cv_attention_unet_lgg DATA RUNS

`RUNS/NAME/log.jsonl` has the validation scores.
"""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

os.environ.update(KERAS_BACKEND="tensorflow", TF_ENABLE_ONEDNN_OPTS="1")
os.environ.update(OMP_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

import cv2
import keras
import numpy as np
import tensorflow as tf
from long_run.loop import Schedule, run
from preset_facts import FACTS
from regions.recipes import RECIPES, Recipe
from regions.scenes import Scenes
from regions.validation import validate

from kzoo.losses import DiceCrossEntropy, GateLoss
from kzoo.models.registry import find_architecture

GATE_WEIGHT = 0.1


def train(recipe: Recipe, data: Path, folder: Path) -> None:
    spec = FACTS[recipe.preset].spec
    scenes = Scenes(recipe, spec, data)
    keras.utils.set_random_seed(recipe.seed)
    model = find_architecture(recipe.architecture)(**recipe.arguments, spec=spec, dtype="mixed_bfloat16")

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        return scenes.batch(step, step / recipe.steps)

    def loss_of(covers: tf.Tensor, outputs: Sequence[tf.Tensor]) -> tf.Tensor:
        logits, *gates = outputs
        loss = DiceCrossEntropy(from_logits=True, pooled=spec.volumetric)(covers, logits)
        if spec.volumetric:  # pooled Dice alone would let a batch's large tumours drown its small ones
            loss += 0.5 * DiceCrossEntropy(from_logits=True)(covers, logits)
        for gate in gates if model.gates_outline_the_object else ():
            loss += GATE_WEIGHT * GateLoss(pooled=spec.volumetric)(covers, gate)
        return loss

    schedule = Schedule(recipe.steps, round(recipe.live_share * recipe.steps), recipe.peak_rate)
    run(model, schedule, batch_at, loss_of, partial(validate, cases=scenes.validation), folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    train(RECIPES[options.name], options.data, options.runs / options.name)
