"""Fetches presets from the Hugging Face Hub, through its client's cache, token and offline mode."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError, RevisionNotFoundError

from kzoo.errors import PresetError
from kzoo.hub.address import COMMIT, Address, explained
from kzoo.hub.preset import (
    CONFIG,
    METADATA,
    WEIGHTS,
    DamagedFileError,
    Preset,
    check_file_size,
    checked_preset,
    read_config,
    read_provenance,
)

_TIMEOUT_S = 10


def download_preset(text: str) -> Preset:
    address = Address.parse(text)
    try:
        return _Download(address).preset()
    except DamagedFileError as damage:
        try:
            return _Download(address, afresh=True).preset()
        except DamagedFileError:
            raise PresetError(
                f"{address}: the repository's own files are damaged. Its owner must upload it again."
            ) from damage
        except PresetError as error:
            raise PresetError(f"{damage} Downloading it again failed: {error}") from error


def download_file(repository: str, name: str, revision: str) -> Path:
    return _Download(Address(repository, revision)).file(name, revision)


@dataclass(frozen=True)
class _Download:
    address: Address
    afresh: bool = False

    def preset(self) -> Preset:
        path = self.file(CONFIG, self.address.revision or "main")
        config, commit = read_config(path), path.parent.name  # the rest comes from the same commit
        provenance = read_provenance(self.file(METADATA, commit))
        named = provenance.model_copy(update={"name": str(Address(self.address.repository, commit))})
        return checked_preset(config, named, self.file(WEIGHTS, commit))

    def file(self, name: str, revision: str) -> Path:
        repository = self.address.repository
        with explained(self.address):
            cached = try_to_load_from_cache(repository, name, revision=revision)
            usable = Path(cached) if isinstance(cached, str) and not self.afresh else None
            if usable and COMMIT.fullmatch(revision):
                return usable
            try:
                # Asked once here, because the client itself retries a failing Hub for minutes.
                size = get_hf_file_metadata(hf_hub_url(repository, name, revision=revision), timeout=_TIMEOUT_S).size
            except Exception as error:
                if usable and not isinstance(error, RevisionNotFoundError | RemoteEntryNotFoundError):
                    return usable
                raise
            check_file_size(self.address, name, size or 0)
            return Path(
                hf_hub_download(repository, name, revision=revision, force_download=self.afresh, library_name="kzoo")
            )
