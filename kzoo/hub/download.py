"""Fetches presets from the Hugging Face Hub."""

from pathlib import Path

from kzoo.core.errors import PresetError
from kzoo.hub.preset import (
    CONFIG,
    MAX_BYTES,
    METADATA,
    WEIGHTS,
    DamagedFileError,
    Preset,
    checked_preset,
    read_config,
    read_provenance,
)
from kzoo.remote.address import Address
from kzoo.remote.files import download_file


def download_preset(text: str) -> Preset:
    """The checked preset at a Hub address, from the cache where it can be."""
    address = Address.parse(text)
    try:
        return _download(address, afresh=False)
    except DamagedFileError as damage:
        try:
            return _download(address, afresh=True)
        except DamagedFileError:
            raise PresetError(
                f"{address}: the repository's own files are damaged. Its owner must upload it again."
            ) from damage
        except PresetError as error:
            raise PresetError(f"{damage} Downloading it again failed: {error}") from error


def _download(address: Address, afresh: bool) -> Preset:
    def fetch(name: str, revision: str) -> Path:
        return download_file(address, name, revision, MAX_BYTES[name], afresh)

    path = fetch(CONFIG, address.revision or "main")
    config, commit = read_config(path), path.parent.name  # the rest comes from the same commit
    provenance = read_provenance(fetch(METADATA, commit))
    named = provenance.model_copy(update={"name": str(Address(address.repository, commit))})
    return checked_preset(config, named, fetch(WEIGHTS, commit))
