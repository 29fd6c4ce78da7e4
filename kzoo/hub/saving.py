"""Writes a model as a preset folder."""

import hashlib
import inspect
import secrets
import shutil
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kzoo.core.atomic import AnyPath, places_beside
from kzoo.core.errors import PresetError, listing
from kzoo.core.messages import log
from kzoo.hub.backbone import backbone_config
from kzoo.hub.card import model_card
from kzoo.hub.preset import (
    CARD,
    CONFIG,
    FILES,
    METADATA,
    PREVIOUS,
    WEIGHTS,
    Config,
    read_config,
    read_provenance,
    validated,
)
from kzoo.hub.weights import encode_weights
from kzoo.models import Segmenter
from kzoo.models.registry import name_of


def save_preset(model: Segmenter, folder: AnyPath, int8: bool = False) -> None:
    """Saves a model. If that fails or is killed, the folder still holds the old preset, whole."""
    folder = Path(folder).expanduser()
    check_destination(folder)
    weights = {name: variable.numpy() for name, variable in model.named_weights().items()}
    if broken := [name for name, values in weights.items() if not np.isfinite(values).all()]:
        raise PresetError(f"Not saving weights that hold NaN or infinity: {listing(broken, 3)}")
    encoded, (spec, provenance) = encode_weights(weights, int8), model.lineage.still_true(model)
    fields = _architecture_of(model) | {"spec": spec}
    config = validated(Config, fields | {"weights_sha256": hashlib.sha256(encoded).hexdigest()}, folder)
    card = _place_for_card(folder)
    texts = {
        METADATA: provenance.model_dump_json(indent=1) + "\n",
        card: model_card(config, provenance),
        CONFIG: config.model_dump_json(indent=2, exclude_none=True) + "\n",
    }
    try:
        _commit({WEIGHTS: encoded} | {name: text.encode() for name, text in texts.items()}, folder)
    except OSError as error:
        raise PresetError(f"{folder}: could not be saved, and is as it was: {error.strerror or error}") from error
    if card != CARD:
        log.warning("Kept %s, which differs from the card that kzoo wrote. The new card is %s.", folder / CARD, card)


def _architecture_of(model: Segmenter) -> dict[str, Any]:
    """The config's fields that say how to build the model again."""
    if not inspect.getfullargspec(type(model).__init__).varkw:
        raise PresetError(f"{type(model).__name__} must take **kwargs and pass them on, or it cannot be loaded again")
    arguments = model.arguments
    backbone = arguments.pop("encoder") if isinstance(arguments.get("encoder"), keras.Model) else None
    return {
        "architecture": name_of(type(model)),
        "arguments": {name: _plain(value) for name, value in arguments.items()},
        "backbone": None if backbone is None else backbone_config(backbone),
    }


def _plain(value: Any) -> Any:
    """NumPy's numbers and tuples as JSON holds them."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def check_destination(folder: Path) -> None:
    """Refuses a folder where saving would replace files that are not a preset's. Undoes a killed save."""
    if folder.exists() and not folder.is_dir():
        raise PresetError(f"{folder}: is a file, and a preset is a folder")
    _restore(folder)
    if taken := [name for name in FILES if (folder / name).exists()]:
        try:
            read_config(folder / CONFIG)
        except (PresetError, OSError):
            raise PresetError(f"{folder}: holds {listing(taken)} but is not a preset. Choose another folder.") from None


def _place_for_card(folder: Path) -> str:
    """`README.md`, or a name beside it if someone has edited that."""
    try:
        generated = model_card(read_config(folder / CONFIG), read_provenance(folder / METADATA)).encode()
    except (PresetError, OSError):
        generated = None
    places = chain([folder / CARD], places_beside(folder / CARD))
    return next(
        path.name for path in places if not path.exists() or (path.is_file() and path.read_bytes() == generated)
    )


def _commit(files: Mapping[str, bytes], folder: Path) -> None:
    """Writes everything aside first. A new folder then appears in one rename; an old one keeps its other files."""
    stage = (folder if folder.exists() else folder.parent) / f".saving-{secrets.token_hex(4)}"
    stage.mkdir(parents=True)
    try:
        for name, content in files.items():
            (stage / name).write_bytes(content)
        if folder.exists():
            _swap(list(files), stage, folder)
        else:
            stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _swap(names: list[str], stage: Path, folder: Path) -> None:
    """Loading prefers the files in `PREVIOUS`, so the old preset holds until the one rename that removes that."""
    previous = folder / PREVIOUS
    previous.mkdir()
    try:
        for name in names:
            if (folder / name).exists():
                (folder / name).replace(previous / name)
        for name in names:
            (stage / name).replace(folder / name)
        previous.replace(stage / PREVIOUS)
    except BaseException:
        _restore(folder)
        raise


def _restore(folder: Path) -> None:
    previous = folder / PREVIOUS
    if previous.is_dir() and not previous.is_symlink():
        for path in previous.iterdir():
            path.replace(folder / path.name)
        previous.rmdir()
