"""Builds a Keras model from a preset."""

from typing import Any

import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import PresetError
from kzoo.core.spec import ImageSpec, default_classes
from kzoo.hub.backbone import build_backbone
from kzoo.hub.catalogue import open_preset
from kzoo.hub.own_images import recorded_images
from kzoo.hub.preset import Preset
from kzoo.hub.weights import check_fit, read_weights
from kzoo.models import Segmenter
from kzoo.models.imagenet import without_downloads
from kzoo.models.registry import find_architecture


def from_preset(
    preset: AnyPath, *, num_classes: int | None = None, dtype: str | None = None, **changes: Any
) -> Segmenter:
    """Loads a trained, compiled model.

    Args:
        preset: A name from `list_presets()`, a folder, or `"hf://owner/repo[@revision]"`.
        num_classes: If it is not the preset's own, the last layer is replaced by an untrained one.
        dtype: A dtype policy such as `"mixed_float16"`.
        changes: Arguments of the architecture that leave the weights' shapes alone, such as `scale`.

    Example:
        >>> kzoo.from_preset("cv_attention_unet_lgg").segment("slice.tif").mask.shape
        (64, 64)
    """
    if num_classes is not None:
        changes["num_classes"] = num_classes
    return build_model(open_preset(preset), dtype=dtype, **changes)


def build_model(preset: Preset, dtype: str | None = None, spec: ImageSpec | None = None, **changes: Any) -> Segmenter:
    """The model of an opened preset, with its weights. `spec` and `changes` replace its own."""
    config = preset.config
    stored: dict[str, Any] = config.arguments
    has_new_head = "num_classes" in changes and changes["num_classes"] != stored.get("num_classes", 1)
    if has_new_head and spec is None:
        classes = default_classes(changes["num_classes"])
        spec = config.spec.replace(classes=classes, labels=None, expects=ImageSpec().expects)
    spec = spec or config.spec
    has_new_head = has_new_head or spec.task != config.spec.task
    try:
        encoder = {"encoder": build_backbone(config.backbone)} if config.backbone else {}
        with without_downloads():
            model = find_architecture(config.architecture)(**stored | encoder | changes, spec=spec, dtype=dtype)
    except (KeyError, TypeError, ValueError) as error:
        raise PresetError(f"{preset.weights.parent}: cannot build {config.architecture}: {error}") from error
    _fill(model, preset, has_new_head)
    is_changed = has_new_head or any(stored.get(name) != changes[name] for name in changes if name != "num_classes")
    model.lineage.describe(model, preset.provenance.fine_tuned() if is_changed else preset.provenance)
    model.lineage.own_images.extend(recorded_images(preset))
    return model


def _fill(model: Segmenter, preset: Preset, has_new_head: bool) -> None:
    weights, variables = read_weights(preset.weights), model.named_weights()
    if has_new_head:
        head = [name for name in variables if name.startswith("head/") and "/hidden" not in name]
        weights |= {name: variables[name].numpy() for name in head}
    if (before := len(preset.config.spec.channels)) != model.channels:
        for name, variable in variables.items():
            if name in weights and len(variable.shape) == 4 and weights[name].shape[2] == before != variable.shape[2]:
                # Equal channels then give what a grey image gave before.
                weights[name] = np.repeat(weights[name].sum(2, keepdims=True) / model.channels, model.channels, 2)
    shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
    check_fit(weights, shapes, preset.weights, preset.config.architecture)
    for name, variable in variables.items():
        variable.assign(weights[name])
