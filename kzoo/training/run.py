"""One training run: from a labelled folder to a preset folder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kzoo.data.datasets import TrainingBatches, fill_batches, validation_batches
from kzoo.data.labels import Labels
from kzoo.data.samples import LabelledFolder, load_folder, spec_for, training_pairs, wants_range_scaling
from kzoo.data.seen import record_seen
from kzoo.errors import InputError, TrainingError, listing
from kzoo.hub.catalogue import open_preset
from kzoo.hub.loading import build_model
from kzoo.hub.preset import CONFIG, Preset
from kzoo.hub.saving import check_destination
from kzoo.io import Scan, read_scan
from kzoo.io.atomic import AnyPath, replacing
from kzoo.io.sources import OUTPUT_MARKER, Channels
from kzoo.io.tables import write_csv
from kzoo.messages import log
from kzoo.models import ARCHITECTURES, Segmenter
from kzoo.report.figures import curves_figure
from kzoo.spec import ImageSpec
from kzoo.training.callbacks import AttentionHistory
from kzoo.training.checkpoint import Checkpoint
from kzoo.training.devices import Devices, all_devices, on_one_device
from kzoo.training.recipe import Recipe

DEFAULT_PRESET = "unet_cbam_mlp_drosophila"
_LEAST_STEPS_PER_EPOCH = 12


def train(
    folder: AnyPath,
    out: AnyPath,
    *,
    preset: AnyPath | None = None,
    architecture: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    recipe: Recipe | None = None,
    spec: ImageSpec | None = None,
    size: int | None = None,
    tiled: bool | None = None,
    labels: Labels | None = None,
    group_by: str | None = None,
    channels: Channels | None = None,
    restart: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: int | str = "auto",
) -> Segmenter:
    """Trains on a labelled folder, and saves the best weights as a preset. Run again, it resumes.

    It uses every GPU, in mixed precision. `out/training` gets the curves and the attention maps.

    Args:
        folder: The images and masks. `labels`, `group_by` and `channels` are as in `kzoo.data.from_folder`.
        out: The preset folder to write.
        preset: The preset to fine-tune. Defaults to the Drosophila one.
        architecture: The name of a class in `kzoo.models` to train instead.
        arguments: Arguments for the architecture, or changes to the preset's.
        recipe: The epochs, learning rate and so on.
        spec: How to prepare images. Defaults to the preset's, or to what suits the first file.
        size: The side that images are resized to, or of a crop.
        tiled: Whether to train on crops at native resolution.
        restart: Whether to discard a finished or unfinished run in `out`.
        callbacks: More callbacks for `fit`.
        verbose: As in `fit`.

    Example:
        >>> model = kzoo.train("my_scans/", "my_model", preset="cv_attention_unet_lgg")
    """
    out, recipe = Path(out), recipe or Recipe()
    _check_request(out, preset, architecture, restart)
    base = None if architecture else open_preset(preset or DEFAULT_PRESET)
    pairs = training_pairs(folder, channels)
    changes = {name: value for name, value in (("size", size), ("tiled", tiled)) if value is not None}
    spec = (spec or _default_spec(read_scan(pairs[0].image), base, channels)).replace(**changes)
    data = load_folder(
        pairs,
        spec,
        recipe.validation_split,
        group_by=group_by,
        labels=labels,
        channels=channels,
        seed=recipe.seed,
    )
    classes = len(data.spec.classes)
    arguments = {**(arguments or {}), "num_classes": classes + 1 if classes > 1 else 1}
    if tiled and base and base.config.arguments.scale:
        arguments.setdefault("scale", 1.0)  # native resolution all the way in
    with all_devices() as devices:
        keras.utils.set_random_seed(recipe.seed)
        if base:
            model = build_model(base, dtype=devices.dtype, **arguments)
        else:
            model = ARCHITECTURES[str(architecture)](**arguments, channels=len(spec.channels), dtype=devices.dtype)
        model.spec = data.spec
        settings = _settings(model, base, data, recipe)
        checkpoint = Checkpoint(checkpoint_path(out), model, settings, data.held_out, writes=devices.rank == 0)
        if restart:
            checkpoint.path.unlink(missing_ok=True)
        _fit(model, data, recipe, devices, checkpoint, callbacks, out / "training", verbose)
        model.vouch(model.provenance.fine_tuned())
        with on_one_device(model) as trained:
            trained.own_images[:] = [*model.own_images, *data.fingerprints]
    if devices.rank == 0:
        _save(trained, checkpoint, out)
    return trained


def checkpoint_path(out: Path) -> Path:
    return out / "training" / OUTPUT_MARKER / "checkpoint.safetensors"


def _check_request(out: Path, preset: AnyPath | None, architecture: str | None, restart: bool) -> None:
    if preset and architecture:
        raise InputError("Give a preset to fine-tune or an architecture to train, not both")
    if architecture and architecture not in ARCHITECTURES:
        raise InputError(f"{architecture!r} is not an architecture. Choose from {listing(ARCHITECTURES)}.")
    check_destination(out)
    if (out / CONFIG).exists() and not restart and not checkpoint_path(out).exists():
        raise TrainingError(f"{out}: already holds a model. Choose another folder, or replace it with --restart.")


def _default_spec(first: Scan, base: Preset | None, channels: Channels | None) -> ImageSpec:
    spec = base.config.spec.replace(expects=ImageSpec().expects) if base else spec_for(first, channels)
    return spec.replace(scaling="range") if wants_range_scaling(first) else spec


def _settings(model: Segmenter, base: Preset | None, data: LabelledFolder, recipe: Recipe) -> dict[str, Any]:
    return asdict(recipe) | {
        "model": [type(model).__name__, model.arguments, base and base.config.weights_sha256],
        "precision": model.dtype_policy.name,
        "spec": data.spec.model_dump(mode="json"),
        "data": hashlib.sha256(json.dumps(data.fingerprints).encode()).hexdigest(),
    }


def _fit(
    model: Segmenter,
    data: LabelledFolder,
    recipe: Recipe,
    devices: Devices,
    checkpoint: Checkpoint,
    callbacks: Sequence[keras.callbacks.Callback],
    pictures: Path,
    verbose: int | str,
) -> None:
    batches = TrainingBatches(data, recipe.batch_size, recipe.augment, recipe.seed, recipe.object_weight)
    steps, share = (
        recipe.steps_per_epoch or max(batches.per_epoch, _LEAST_STEPS_PER_EPOCH),
        devices.share(recipe.batch_size),
    )
    with_object = [sample for sample in data.train if sample.numbers.any()]
    trainer = recipe.compiled(model, steps, pooled=len(with_object) < 0.75 * len(data.train))
    if done := checkpoint.resume(trainer):
        log.info("Resuming after epoch %d of %d.", done, recipe.epochs)

    def for_each_output(images: tf.Tensor, masks: tf.Tensor, *weights: tf.Tensor) -> tuple[Any, ...]:
        outputs = len(trainer.outputs)
        return images, *((part,) * outputs if outputs > 1 else part for part in (masks, *weights))

    validation = None
    if data.validation:
        filled = fill_batches(validation_batches(data, recipe.batch_size), recipe.batch_size)
        validation = filled.map(lambda *batch: for_each_output(*(part[share] for part in batch)))
    watchers = [keras.callbacks.TerminateOnNaN(), checkpoint]
    if model.gate_names and with_object and devices.rank == 0:
        image = with_object[len(with_object) // 2].read()[0][: data.spec.size, : data.spec.size]
        watchers.append(AttentionHistory(image, pictures / "attention.png", model))
    checkpoint.path.parent.mkdir(parents=True, exist_ok=True)
    if done < recipe.epochs:
        trainer.fit(
            batches.at(tf.data.Dataset.counter(done * steps), share).map(for_each_output),
            validation_data=validation,
            epochs=recipe.epochs,
            initial_epoch=done,
            steps_per_epoch=steps,
            shuffle=False,
            callbacks=[*watchers, *callbacks],
            verbose=verbose if devices.rank == 0 else 0,
        )
    checkpoint.restore_best()
    for layer in model.layers:
        layer.trainable = True


def _save(model: Segmenter, checkpoint: Checkpoint, out: Path) -> None:
    model.save_to_preset(out)
    record_seen(out, model.own_images)
    write_csv(out / "training" / "history.csv", list(checkpoint.history[0]), checkpoint.history)
    with replacing(out / "training" / "curves.png") as draft:
        curves_figure(checkpoint.history).savefig(draft)
    checkpoint.path.unlink()
    best = checkpoint.best_epoch
    score = f" (validation Dice {best['val_dice']:.4f})" if "val_dice" in best else ""
    log.info("Saved epoch %d%s to %s.", best["epoch"], score, out)
