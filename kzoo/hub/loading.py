"""Builds a Keras model from a preset."""

from typing import Any

from kzoo.data.seen import recorded_images
from kzoo.errors import PresetError, listing
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import Preset
from kzoo.hub.weights import read_weights
from kzoo.io.atomic import AnyPath
from kzoo.models import ARCHITECTURES, Segmenter
from kzoo.spec import ImageSpec, default_classes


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
        (256, 256)
    """
    if num_classes is not None:
        changes["num_classes"] = num_classes
    return build_model(open_preset(preset), dtype=dtype, **changes)


def build_model(preset: Preset, dtype: str | None = None, **changes: Any) -> Segmenter:
    config = preset.config
    stored = config.arguments.model_dump(exclude_none=True)
    arguments: dict[str, Any] = stored | changes | ({"imagenet": False} if config.architecture == "CBAMUNet" else {})
    has_new_head, spec = arguments["num_classes"] != stored["num_classes"], config.spec
    if has_new_head:
        spec = spec.replace(classes=default_classes(arguments["num_classes"]), labels=None, expects=ImageSpec().expects)
    try:
        model = ARCHITECTURES[config.architecture](**arguments, spec=spec, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise PresetError(f"{preset.weights.parent}: cannot build {config.architecture}: {error}") from error
    weights, variables = read_weights(preset.weights), model.named_weights()
    if has_new_head:
        head = [name for name in variables if name.startswith("head/") and "/hidden" not in name]
        weights |= {name: variables[name].numpy() for name in head}
    shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
    if misfits := sorted({name for name, _ in shapes.items() ^ {(n, w.shape) for n, w in weights.items()}}):
        raise PresetError(f"{preset.weights}: does not fit {config.architecture} at {listing(misfits, 4)}")
    for name, variable in variables.items():
        variable.assign(weights[name])
    is_changed = any(stored.get(name) != value for name, value in changes.items())
    model.vouch(preset.provenance.fine_tuned() if is_changed else preset.provenance)
    model.own_images.extend(recorded_images(preset))
    return model
