"""Writes a model as a preset folder."""

import hashlib
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kzoo.errors import PresetError, listing
from kzoo.hub.card import model_card
from kzoo.hub.preset import CARD, CONFIG, FILES, METADATA, WEIGHTS, Config, read_config, validated
from kzoo.hub.weights import encode_weights
from kzoo.io.atomic import AnyPath

if TYPE_CHECKING:
    from kzoo.models import Segmenter


def save_preset(model: "Segmenter", folder: AnyPath, int8: bool = False) -> None:
    folder = Path(folder).expanduser()
    check_destination(folder)
    weights = {name: variable.numpy() for name, variable in model.named_weights().items()}
    if broken := [name for name, values in weights.items() if not np.isfinite(values).all()]:
        raise PresetError(f"Not saving weights that hold NaN or infinity: {listing(broken, 3)}")
    encoded, (spec, provenance) = encode_weights(weights, int8), model.description()
    fields = {"architecture": type(model).__name__, "arguments": model.arguments, "spec": spec}
    config = validated(Config, fields | {"weights_sha256": hashlib.sha256(encoded).hexdigest()}, folder)
    texts = {
        METADATA: provenance.model_dump_json(indent=1) + "\n",
        CARD: model_card(config, provenance),
        CONFIG: config.model_dump_json(indent=2, exclude_none=True) + "\n",
    }
    try:
        _commit({WEIGHTS: encoded} | {name: text.encode() for name, text in texts.items()}, folder)
    except OSError as error:
        raise PresetError(f"{folder}: could not be saved, and is as it was: {error.strerror or error}") from error


def check_destination(folder: Path) -> None:
    """Refuses a folder where saving would replace files that are not a preset's."""
    if folder.exists() and not folder.is_dir():
        raise PresetError(f"{folder}: is a file, and a preset is a folder")
    if taken := [name for name in FILES if (folder / name).exists()]:
        try:
            read_config(folder / CONFIG)
        except (PresetError, OSError):
            raise PresetError(f"{folder}: holds {listing(taken)} but is not a preset. Choose another folder.") from None


def _commit(files: Mapping[str, bytes], folder: Path) -> None:
    """Writes everything aside first. A new folder then appears in one rename; an old one keeps its other files."""
    stage = (folder if folder.exists() else folder.parent) / f".saving-{secrets.token_hex(4)}"
    stage.mkdir(parents=True)
    try:
        for name, content in files.items():
            (stage / name).write_bytes(content)
        if folder.exists():
            _swap(stage, folder)
        else:
            stage.rename(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _swap(stage: Path, folder: Path) -> None:
    moves = [(folder / name, stage / f"previous-{name}") for name in FILES if (folder / name).exists()]
    moves += [(stage / name, folder / name) for name in FILES]
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
