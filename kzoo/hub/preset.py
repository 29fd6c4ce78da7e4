"""The preset folder: its files, what they may say, and how they are checked. No Keras import."""

import hashlib
import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import Field, ValidationError, model_validator

from kzoo.errors import PresetError
from kzoo.spec import MAX_CHANNELS, MAX_CLASSES, ImageSpec, Provenance, Record

FORMAT_VERSION = 1
CONFIG, METADATA, WEIGHTS, CARD = "config.json", "metadata.json", "model.safetensors", "README.md"
FILES = (WEIGHTS, METADATA, CARD, CONFIG)
MAX_BYTES = {CONFIG: 2**20, METADATA: 2**24, CARD: 2**20, WEIGHTS: 2**32}
_MAX_ACTIVATIONS = 2**29  # values in one layer's output for one image

_Widths = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(max_length=8)]
_R = TypeVar("_R", bound=Record)


class DamagedFileError(PresetError):
    """A file that a fresh copy may mend."""


class Arguments(Record):
    """All that a preset may pass to an architecture: numbers within bounds."""

    num_classes: Annotated[int, Field(ge=1, le=MAX_CLASSES)]
    channels: Annotated[int, Field(ge=1, le=MAX_CHANNELS)]
    widths: Annotated[_Widths, Field(min_length=1)]
    mlp: _Widths | None = None
    attention: bool | None = None
    scale: float | None = None
    imagenet: Literal[False] | None = None
    stem_stride: int | None = None
    steps: Annotated[int, Field(ge=1, le=200)] | None = None
    mu: float | None = None
    nu: float | None = None

    def least_weights(self) -> int:
        """A lower bound on the parameter count, and so on the size of a file that really holds them."""
        return sum(9 * width**2 for width in self.widths) + sum(a * b for a, b in pairwise(self.mlp or ()))


class Config(Record):
    """A preset's `config.json`."""

    format_version: int = FORMAT_VERSION
    architecture: Literal["CBAMUNet", "ChanVeseAttentionUNet", "AttentionUNet", "UNet"]
    arguments: Arguments
    spec: ImageSpec
    weights_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

    @model_validator(mode="after")
    def _fits_in_memory(self) -> "Config":
        arguments = self.arguments
        depths = [width / 4**level for level, width in enumerate(arguments.widths)]
        depth = max(*depths, *(arguments.mlp or ()), arguments.num_classes, arguments.channels)
        if self.spec.size**2 * depth > _MAX_ACTIVATIONS:
            raise ValueError(f"size {self.spec.size} with {depth:.0f} channels is too large to run")
        return self


@dataclass(frozen=True)
class Preset:
    """A preset whose files have been checked."""

    config: Config
    provenance: Provenance
    weights: Path


def read_folder(folder: Path) -> Preset:
    return checked_preset(
        read_config(own_file(folder, CONFIG)),
        read_provenance(own_file(folder, METADATA)),
        own_file(folder, WEIGHTS),
    )


def own_file(folder: Path, name: str) -> Path:
    """One of a preset's files, provided that it is not a link to somewhere else."""
    path, home = folder / name, folder.resolve()
    if not path.is_file():
        raise PresetError(f"{folder}: not a whole preset, because it has no {name}")
    # A snapshot in the Hub's cache is a folder of links to that cache's blobs.
    stores = [home.parents[up] / "blobs" for up in (1, 2)] if home.match("models--*/snapshots/*") else []
    if not any(path.resolve().is_relative_to(place) for place in (home, *stores)):
        raise PresetError(f"{path}: links outside its preset's folder. Copy the file in if you trust it.")
    check_file_size(path, name, path.stat().st_size)
    return path


def check_file_size(where: object, name: str, size: int) -> None:
    if size > MAX_BYTES[name]:
        raise PresetError(f"{where}: {size:,} bytes is past the limit of {MAX_BYTES[name]:,} for {name}")


def read_config(path: Path) -> Config:
    fields = _read_json(path)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise PresetError(f"{path}: not a kzoo preset's config, because it has no format_version")
    if version > FORMAT_VERSION:
        raise PresetError(
            f"{path}: format version {version} is newer than this kzoo reads ({FORMAT_VERSION}). Upgrade kzoo."
        )
    return validated(Config, fields, path)


def read_provenance(path: Path) -> Provenance:
    return validated(Provenance, _read_json(path), path)


def checked_preset(config: Config, provenance: Provenance, weights: Path) -> Preset:
    if sha256(weights) != config.weights_sha256:
        raise DamagedFileError(f"{weights}: damaged, because its SHA-256 is not the one in {CONFIG}. Get a fresh copy.")
    if config.arguments.least_weights() > weights.stat().st_size:
        raise PresetError(f"{weights}: {CONFIG} asks for a far larger network than these weights fill")
    return Preset(config, provenance, weights)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def validated(record: type[_R], fields: object, where: object) -> _R:
    try:
        return record.model_validate(fields)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()[:3])
        raise PresetError(f"{where}: {'; '.join(faults)}") from None


def _read_json(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(f"{path}: damaged, because it is not valid JSON ({error}). Get a fresh copy.") from None
