"""The preset folder: its files, what they may say, and how they are checked. No Keras import."""

import hashlib
import json
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, ValidationError, model_validator

from kzoo.core.errors import PresetError
from kzoo.core.spec import ImageSpec, Provenance, Record

FORMAT_VERSION = 2
CONFIG, METADATA, WEIGHTS, CARD = "config.json", "metadata.json", "model.safetensors", "README.md"
FILES = (WEIGHTS, METADATA, CARD, CONFIG)
PREVIOUS = ".previous"  # holds the old files while a save replaces them, and still does if it was killed
MAX_BYTES = {CONFIG: 2**20, METADATA: 2**24, CARD: 2**20, WEIGHTS: 2**32}
_MAX_ACTIVATIONS = 2**29  # values in one layer's output for one image

_Text = Annotated[StrictStr, Field(max_length=200)]
_Scalar = StrictBool | Annotated[StrictInt, Field(ge=-(2**16), le=2**16)] | StrictFloat | _Text | None
_Argument = _Scalar | Annotated[list[_Scalar], Field(max_length=64)]
_RESERVED = frozenset({"build_graph", "spec", "dtype", "name", "trainable", "imagenet"})
_OTHERS_CLASS = re.compile(r'"registered_name": "(?!kzoo>)[^"]*>')


class DamagedFileError(PresetError):
    """A file that a fresh copy may mend."""


class Config(Record):
    """A preset's `config.json`.

    Attributes:
        architecture: A name in `kzoo.models.architectures()`. It is only ever looked up there.
        arguments: Plain values, which the architecture checks further.
        backbone: The Keras config of a user's own encoder.
    """

    format_version: int = FORMAT_VERSION
    architecture: Annotated[str, Field(max_length=200, pattern="^([^<>`]+>)?[A-Za-z0-9_]+$")]
    arguments: Annotated[dict[str, _Argument], Field(max_length=64)]
    backbone: dict[str, Any] | None = None
    spec: ImageSpec
    weights_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

    @property
    def is_built_in(self) -> bool:
        """Whether kzoo alone can build it, with no class that a user's program registers."""
        return ">" not in self.architecture and not _OTHERS_CLASS.search(json.dumps(self.backbone))

    def least_weights(self) -> int:
        """A lower bound on the parameter count, and so on the size of a file that really holds them."""
        widths = self._sizes("widths")
        if self.arguments.get("encoder", "plain") != "plain" or self.backbone:  # it may not use every level
            widths = widths[: 1 if self.backbone else min(len(widths) - 1, 4)]
        return sum(9 * width**2 for width in widths) + sum(a * b for a, b in pairwise(self._sizes("mlp")))

    def _sizes(self, name: str) -> list[int]:
        """The channel counts under this name, where kzoo's own architectures give it that meaning."""
        values = self.arguments.get(name) if ">" not in self.architecture else None
        return [value for value in (values if isinstance(values, list) else [values]) if isinstance(value, int)]

    @model_validator(mode="after")
    def _is_safe_to_build(self) -> "Config":
        # Version 1 has `imagenet`, but always as false.
        if reserved := [name for name, value in self.arguments.items() if name in _RESERVED and value is not False]:
            raise ValueError(f"the argument {reserved[0]} is not permitted")
        depths = [width / 4**level for level, width in enumerate(self._sizes("widths"))]
        depth = max([1, *depths, *self._sizes("mlp"), *self._sizes("num_classes"), *self._sizes("channels")])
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
    """The checked preset in a folder."""
    return checked_preset(
        read_config(own_file(folder, CONFIG)),
        read_provenance(own_file(folder, METADATA)),
        own_file(folder, WEIGHTS),
    )


def own_file(folder: Path, name: str) -> Path:
    """One of a preset's files, provided that it is not a link to somewhere else."""
    path, home = folder / name, folder.resolve()
    if (folder / PREVIOUS / name).exists():
        path = folder / PREVIOUS / name
    if not path.is_file():
        raise PresetError(f"{folder}: not a whole preset, because it has no {name}")
    # A snapshot in the Hub's cache is a folder of links to that cache's blobs.
    stores = [home.parents[up] / "blobs" for up in (1, 2)] if home.match("models--*/snapshots/*") else []
    if not any(path.resolve().is_relative_to(place) for place in (home, *stores)):
        raise PresetError(f"{path}: links outside its preset's folder. Copy the file in if you trust it.")
    if (size := path.stat().st_size) > MAX_BYTES[name]:
        raise PresetError(f"{path}: {size:,} bytes is past the limit of {MAX_BYTES[name]:,} for {name}")
    return path


def read_config(path: Path) -> Config:
    """A `config.json` of this or an earlier format version."""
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
    """A `metadata.json`."""
    return validated(Provenance, _read_json(path), path)


def checked_preset(config: Config, provenance: Provenance, weights: Path) -> Preset:
    """A preset, provided that its weights are the ones that its config names, and fill its network."""
    if sha256(weights) != config.weights_sha256:
        raise DamagedFileError(f"{weights}: damaged, because its SHA-256 is not the one in {CONFIG}. Get a fresh copy.")
    if config.least_weights() > weights.stat().st_size:
        raise PresetError(f"{weights}: {CONFIG} asks for a far larger network than these weights fill")
    return Preset(config, provenance, weights)


def sha256(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def validated[R: Record](record: type[R], fields: object, where: object) -> R:
    """A record from plain data, or a `PresetError` that names the first faults."""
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
