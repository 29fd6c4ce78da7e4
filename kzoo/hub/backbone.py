"""A user's own encoder in a preset: a Keras graph of plain layers, checked before anything is built from it."""

from collections.abc import Iterator
from typing import Any

import keras

from kzoo.core.errors import PresetError, listing

_GRAPH_PARTS = frozenset(
    {"Functional", "Sequential", "DTypePolicy", "__keras_tensor__", "__tuple__", "__slice__", "__ellipsis__"}
)
# The other layers, such as Lambda, TFSMLayer and the lookups, run code or read files.
_LAYER_FAMILIES = frozenset(
    {"activations", "attention", "convolutional", "merging", "normalization", "pooling", "regularization", "reshaping"}
)
_OTHER_LAYERS = frozenset({"InputLayer", "Dense", "EinsumDense", "Identity", "Rescaling", "Normalization"})
_HARMLESS_MODULES = frozenset(
    {"keras.initializers", "keras.regularizers", "keras.constraints", "keras.src.ops.numpy", "keras.src.ops.nn"}
)


def backbone_config(backbone: keras.Model) -> dict[str, Any]:
    """A backbone as plain data, if a preset can hold it."""
    config = keras.saving.serialize_keras_object(backbone)
    config.pop("compile_config", None)
    return _checked(config)


def build_backbone(config: dict[str, Any]) -> keras.Model:
    """The backbone of a preset, with untrained weights."""
    return keras.saving.deserialize_keras_object(_checked(config), safe_mode=True)


def _checked(config: dict[str, Any]) -> dict[str, Any]:
    if refused := sorted({str(part["class_name"]) for part in _objects_in(config) if not _is_plain(part)}):
        raise PresetError(
            f"A preset's encoder cannot hold {listing(refused)}: only Keras's plain layers, and classes that this "
            "program has registered. Register yours, or save the model as a .keras file."
        )
    return config


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    """Everything that Keras would turn into an object."""
    if isinstance(value, dict) and "class_name" in value:
        yield value
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(inner)


def _is_plain(part: dict[str, Any]) -> bool:
    name, module, registered = (str(part.get(key) or "") for key in ("class_name", "module", "registered_name"))
    if ">" in registered:  # Keras looks among the registered objects first, and then imports nothing
        found = keras.saving.get_custom_objects().get(registered)
        return found is not None and (
            part.get("config") == registered if name == "function" else found.__name__ == name
        )
    if registered not in ("", name):
        return False
    if name in _GRAPH_PARTS:
        return module in ("", "keras", "keras.src.models.functional")
    if module == "keras.layers":
        home = getattr(getattr(keras.layers, name, None), "__module__", "")
        return name in _OTHER_LAYERS or not _LAYER_FAMILIES.isdisjoint(home.split("."))
    return module in _HARMLESS_MODULES and name[:1].isupper()
