"""Trains a region preset, one of the three gated U-Nets, or a trial. Run it again to resume.

    TF_ENABLE_ONEDNN_OPTS=1 python scripts/train_regions.py unet_cbam_mlp_isic DATA RUNS

It writes the preset folder `RUNS/NAME/preset`. `regions/recipes.py` lists the runs, and says in which order they go.
"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras
from long_run.loop import run
from long_run.precision import training_policy
from long_run.schedule import parse_options
from regions.recipes import RECIPES
from regions.scenes import Scenes
from regions.validation import validate_on

import kzoo
from kzoo.layers.base import Tensor
from kzoo.losses import DiceCrossEntropy, GateLoss
from kzoo.models.registry import find_architecture

GATE_WEIGHT = 0.1


def train(
    name: str, data: Path, runs: Path, validate: bool, minutes: float | None, batch_size: int, workers: int
) -> None:
    recipe = RECIPES[name]
    scenes = Scenes(recipe, data, holds_out=validate)
    keras.utils.set_random_seed(recipe.seed)
    dtype = training_policy()
    model = find_architecture(recipe.architecture)(**recipe.arguments, spec=scenes.spec, dtype=dtype)
    if recipe.start:  # its weights alone, since the scale may differ
        model.set_weights(kzoo.from_preset(runs / recipe.start / "preset").get_weights())
    teachers = [kzoo.from_preset(runs / recipe.teacher / "preset", dtype=dtype)] if recipe.teacher else []
    for teacher in teachers:
        teacher.trainable = False
    is_pooled = scenes.spec.volumetric

    def loss_of(images: Tensor, covers: Tensor, outputs: Sequence[Tensor]) -> Tensor:
        targets, (logits, *gates) = covers / 255, outputs
        for teacher in teachers:
            targets = (targets + teacher(images, training=False)) / 2
        loss = DiceCrossEntropy(from_logits=True, pooled=is_pooled)(targets, logits)
        if is_pooled:  # pooled Dice alone would let a batch's large tumours drown its small ones
            loss += 0.5 * DiceCrossEntropy(from_logits=True)(targets, logits)
        for gate in gates if model.gates_outline_the_object else ():
            loss += GATE_WEIGHT * GateLoss(pooled=is_pooled)(targets, gate)
        return loss

    run(model, recipe.schedule, partial(scenes.batch, batch_size), loss_of, runs / name, minutes, workers, teachers)
    model.save_to_preset(runs / name / "preset", int8=True)
    print(name, json.dumps(validate_on(model.network, scenes.validation)))


if __name__ == "__main__":
    train(**vars(parse_options(__doc__, RECIPES)))
