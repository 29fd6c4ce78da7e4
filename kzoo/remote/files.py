"""Fetches one file from the Hub, through its client's cache, token and offline mode."""

from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError, RevisionNotFoundError

from kzoo.core.errors import PresetError
from kzoo.remote.address import COMMIT, Address, explained

_TIMEOUT_S = 10


def download_file(address: Address, name: str, revision: str, most_bytes: int, afresh: bool = False) -> Path:
    """One file of a repository: from the cache where it can be, unless `afresh`. One too large is not fetched."""
    repository = address.repository
    with explained(address):
        cached = try_to_load_from_cache(repository, name, revision=revision)
        usable = Path(cached) if isinstance(cached, str) and not afresh else None
        if usable and COMMIT.fullmatch(revision):
            return usable
        try:
            # Asked once here, because the client itself retries a failing Hub for minutes.
            size = get_hf_file_metadata(hf_hub_url(repository, name, revision=revision), timeout=_TIMEOUT_S).size
        except Exception as error:
            if usable and not isinstance(error, RevisionNotFoundError | RemoteEntryNotFoundError):
                return usable
            raise
        if size and size > most_bytes:
            raise PresetError(f"{address}: {size:,} bytes is past the limit of {most_bytes:,} for {name}")
        return Path(hf_hub_download(repository, name, revision=revision, force_download=afresh, library_name="kzoo"))
