"""One training run: from a labelled folder to a preset folder."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import keras

from kzoo.core.atomic import AnyPath, replacing, write_text
from kzoo.core.errors import InputError, TrainingError
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.data.batches import TrainingBatches, ValidationBatches
from kzoo.data.labels import Labels
from kzoo.data.pairing import Folder, Ignore, pairs_in, training_pairs
from kzoo.data.samples import LabelledFolder, load_folder
from kzoo.hub.own_images import record_images
from kzoo.hub.preset import CONFIG
from kzoo.hub.saving import check_destination
from kzoo.io.sources import OUTPUT_MARKER, Channels
from kzoo.models import Segmenter
from kzoo.models.registry import find_architecture, name_of
from kzoo.report.figures import curves_figure
from kzoo.training import plan
from kzoo.training.callbacks import AttentionHistory
from kzoo.training.checkpoint import Checkpoint, saved_settings
from kzoo.training.devices import Devices, all_devices, on_one_device
from kzoo.training.feeding import feed, loading_processes
from kzoo.training.finishing import best_least_score, summary_of
from kzoo.training.pacing import fastest_dtype, paced
from kzoo.training.recipe import USUAL_EPOCHS, Recipe
from kzoo.training.starting import Start, choose_start
from kzoo.training.statistics import FixedStatistics
from kzoo.writing.tables import write_csv

_LEAST_STEPS_PER_EPOCH = 12
_USUAL_MINUTES = 5


def train(
    folder: Folder,
    out: AnyPath,
    *,
    preset: AnyPath | None = None,
    architecture: str | type[Segmenter] | None = None,
    arguments: Mapping[str, Any] | None = None,
    recipe: Recipe | None = None,
    spec: ImageSpec | None = None,
    size: int | None = None,
    tiled: bool | None = None,
    zoom: float | None = None,
    keep_aspect: bool | None = None,
    labels: Labels | None = None,
    ignore: Ignore = (),
    sparse: bool = False,
    group_by: str | None = None,
    channels: Channels | None = None,
    restart: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: int | str = "auto",
    dtype: str | None = None,
    jit_compile: bool | None = None,
) -> Segmenter:
    """Trains on a labelled folder, and saves the best weights as a preset. Run again, it resumes.

    What is not given is chosen from the data. `out/training` gets that plan, the curves and the attention maps.
    It uses every GPU, in mixed precision.

    Args:
        folder: The images and their masks or outlines. It, `labels`, `ignore`, `sparse`, `group_by` and `channels`
            are as in `kzoo.data.from_folder`.
        out: The preset folder to write.
        preset: The preset to fine-tune. Defaults to the weights of `unet_nuclei`.
        architecture: A class from `kzoo.models.architectures()`, or its name, to train instead.
        arguments: Arguments for the architecture, or changes to the preset's.
        recipe: The epochs, learning rate and so on.
        spec: How to prepare images. Defaults to that of a preset that you name, or to what suits the data.
        size: The side that images are resized to, or of a tile.
        tiled: Whether to work in tiles, at native resolution or at `zoom` times that.
        zoom: The factor by which images are resized before they are tiled.
        keep_aspect: Whether images are padded to a square before they are resized, rather than stretched.
        restart: Whether to discard a finished or unfinished run in `out`.
        callbacks: More callbacks for `fit`.
        verbose: As in `fit`.
        dtype: A dtype policy such as `"mixed_bfloat16"`. Defaults to `"mixed_float16"` on a GPU. On a CPU it
            is `"float32"`, or bfloat16 in a run of some minutes where that is faster.
        jit_compile: Whether to compile the step with XLA or `torch.compile`. Defaults to Keras's choice.

    Example:
        >>> model = kzoo.train("my_scans/", "our_model", preset="my_model", verbose=0)
    """
    started, out, recipe = time.monotonic(), Path(out), recipe or Recipe()
    _check_request(out, preset, architecture, restart)
    pairs = training_pairs(pairs_in(folder, channels, labels=labels, ignore=ignore, sparse=sparse))
    earlier = {} if restart else saved_settings(checkpoint_path(out))
    recipe = plan.as_begun(recipe, earlier)
    given = {"size": size, "tiled": tiled, "zoom": zoom, "keeps_aspect": keep_aspect}
    start = choose_start(pairs, preset or None, architecture, spec, given, labels, channels, earlier)
    data = load_folder(
        pairs,
        start.spec,
        recipe.validation_split,
        group_by=group_by,
        labels=labels,
        channels=channels,
        seed=recipe.seed,
    )
    with all_devices() as devices:
        keras.utils.set_random_seed(recipe.seed)
        if recipe.is_untimed and not devices.accelerated and devices.processes == 1:
            recipe = replace(recipe, minutes=_USUAL_MINUTES)
        is_short = bool(recipe.minutes) and not devices.accelerated
        recipe, batches = plan.with_batches(recipe, data, start.may_crop, is_short)
        log.info("%s", plan.described(start.name, recipe, batches))
        if is_short and not dtype:
            dtype = earlier.get("precision") or fastest_dtype()
        model = start.model(data.spec, arguments or {}, dtype or devices.dtype)
        settings, minutes = _settings(model, start, data, recipe), recipe.minutes
        if minutes and earlier:
            recipe = replace(recipe, epochs=earlier["epochs"], steps_per_epoch=earlier["steps_per_epoch"], minutes=None)
        elif minutes:
            if devices.processes > 1:
                raise TrainingError("Several machines cannot agree on what fits into some minutes. Give --epochs.")
            recipe = paced(recipe, model, _trainer(model, batches, recipe, 1, jit_compile), batches, started, settings)
            log.info("%g minutes allow %d epochs of %d steps.", minutes, recipe.epochs, recipe.steps_per_epoch)
        settings |= {"epochs": recipe.epochs or USUAL_EPOCHS, "steps_per_epoch": recipe.steps_per_epoch}
        checkpoint = Checkpoint(checkpoint_path(out), model, settings, data.held_out, writes=devices.rank == 0)
        if restart:
            checkpoint.path.unlink(missing_ok=True)
        _fit(model, batches, recipe, devices, checkpoint, callbacks, out / "training", verbose, jit_compile)
        model.lineage.describe(model, model.provenance.fine_tuned())
        with on_one_device(model) as trained:
            if devices.rank == 0:
                _finish(trained, data)
            trained.lineage.own_images[:] = [*model.lineage.own_images, *data.fingerprints]
    if devices.rank == 0:
        _save(trained, checkpoint, out)
        write_text(out / "training" / "plan.json", json.dumps(plan.written(start.name, recipe, batches), indent=1))
    return trained


def checkpoint_path(out: Path) -> Path:
    """Where an unfinished run in `out` keeps its state."""
    return out / "training" / OUTPUT_MARKER / "checkpoint.safetensors"


def _check_request(out: Path, preset: AnyPath | None, architecture: Any, restart: bool) -> None:
    if preset and architecture:
        raise InputError("Give a preset to fine-tune or an architecture to train, not both")
    if architecture:
        find_architecture(architecture)
    check_destination(out)
    if (out / CONFIG).exists() and not restart and not checkpoint_path(out).exists():
        raise TrainingError(f"{out}: already holds a model. Choose another folder, or replace it with --restart.")


def _settings(model: Segmenter, start: Start, data: LabelledFolder, recipe: Recipe) -> dict[str, Any]:
    # A user's backbone is told by its size.
    arguments = {
        name: one.count_params() if isinstance(one, keras.Model) else one for name, one in model.arguments.items()
    }
    return asdict(recipe) | {
        "model": [name_of(type(model)), arguments, start.identity],
        "precision": model.dtype_policy.name,
        "spec": data.spec.model_dump(mode="json"),
        "data": hashlib.sha256(json.dumps(data.fingerprints).encode()).hexdigest(),
        "images or masks": data.digest,
    }


def _trainer(
    model: Segmenter, batches: TrainingBatches, recipe: Recipe, steps: int, jit_compile: bool | None
) -> keras.Model:
    trainer = recipe.compiled(model, steps, pooled=batches.are_often_empty)
    if jit_compile is not None:
        trainer.jit_compile = jit_compile
    return trainer


def _fit(
    model: Segmenter,
    batches: TrainingBatches,
    recipe: Recipe,
    devices: Devices,
    checkpoint: Checkpoint,
    callbacks: Sequence[keras.callbacks.Callback],
    pictures: Path,
    verbose: int | str,
    jit_compile: bool | None,
) -> None:
    data, epochs = batches.data, recipe.epochs or USUAL_EPOCHS
    held_out, share = ValidationBatches(data, batches.batch_size), devices.share(batches.batch_size)
    steps = recipe.steps_per_epoch or max(batches.per_epoch, _LEAST_STEPS_PER_EPOCH)
    with_object = [sample for sample in data.train if sample.has_object]
    trainer = _trainer(model, batches, recipe, steps, jit_compile)
    if done := checkpoint.resume(trainer):
        log.info("Resuming after epoch %d of %d.", done, epochs)
    # Looking at each step's loss would leave a GPU idle between steps. The checkpoint finds a NaN after the epoch.
    watchers = [checkpoint] if devices.accelerated else [keras.callbacks.TerminateOnNaN(), checkpoint]
    watchers.append(FixedStatistics(model, recipe.live_epochs))
    if model.gate_names and with_object and devices.rank == 0:
        image = with_object[len(with_object) // 2].read()[0][: data.spec.size, : data.spec.size]
        watchers.append(AttentionHistory(image, pictures / "attention.png", model))
    checkpoint.path.parent.mkdir(parents=True, exist_ok=True)
    if done < epochs:
        remaining, outputs = range(done * steps, epochs * steps), len(trainer.outputs)
        with (
            feed(partial(batches.at, part=share), remaining, outputs, loading_processes(devices.accelerated)) as train,
            feed(partial(held_out.filled, part=share), range(held_out.per_epoch), outputs) as validation,
        ):
            trainer.fit(
                train,
                validation_data=validation if data.validation else None,
                epochs=epochs,
                initial_epoch=done,
                steps_per_epoch=steps,
                shuffle=False,
                callbacks=[*watchers, *callbacks],
                verbose=verbose if devices.rank == 0 else 0,
            )
    checkpoint.restore_best()
    for layer in model.layers:
        layer.trainable = True


def _finish(model: Segmenter, data: LabelledFolder) -> None:
    """Adds what is measured from the final weights."""
    if model.spec.task == "instances":
        model.spec = model.spec.replace(least_score=best_least_score(model.network, data.validation or data.train))
    features = summary_of(model.network, [*data.train, *data.validation])
    model.lineage.describe(model, model.provenance.model_copy(update={"features": features}))


def _save(model: Segmenter, checkpoint: Checkpoint, out: Path) -> None:
    model.save_to_preset(out)
    record_images(out, model.lineage.own_images)
    write_csv(out / "training" / "history.csv", list(checkpoint.history[0]), checkpoint.history)
    with replacing(out / "training" / "curves.png") as draft:
        curves_figure(checkpoint.history).savefig(draft)
    checkpoint.path.unlink()
    best = checkpoint.best_epoch
    score = f" (validation Dice {best['val_dice']:.4f})" if "val_dice" in best else ""
    log.info("Saved epoch %d%s to %s.", best["epoch"], score, out)
