"""`hf://owner/repo[@revision]`, and what to tell the user when talking to it fails."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from huggingface_hub import constants, errors

from kzoo.core.errors import KzooError, PresetError

COMMIT = re.compile(r"[0-9a-f]{40}")
_ADDRESS = re.compile(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./+-]*))?", re.ASCII)
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


@dataclass(frozen=True)
class Address:
    """A repository on the Hub, and perhaps a branch, tag or commit of it."""

    repository: str
    revision: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Reads `hf://owner/repo[@revision]`."""
        match = _ADDRESS.fullmatch(text)
        if not match or ".." in text:
            raise PresetError(f"{text!r} is not a Hub address. Write hf://owner/repo or hf://owner/repo@revision.")
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return f"hf://{self.repository}" + (f"@{self.revision}" if self.revision else "")


@contextmanager
def explained(address: Address) -> Iterator[None]:
    """Turns the Hub client's errors into a `PresetError` that says what to do."""
    try:
        yield
    except KzooError:
        raise
    except Exception as error:  # the client lets its HTTP library's errors through, beside its own
        raise PresetError(f"{address}: {_advice(error)}") from error


def _advice(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if isinstance(error, errors.GatedRepoError):
        return f"the repository is gated. Accept its terms on its Hub page, then {_LOG_IN}."
    if isinstance(error, errors.RevisionNotFoundError):
        return "no such branch, tag or commit. Check what follows the @."
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return "not a kzoo preset: it needs config.json, metadata.json and model.safetensors."
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"no such repository, or a private one. Check the name, or {_LOG_IN}."
    if status in (401, 403):
        return f"access was refused. With a token that may do this, {_LOG_IN}."
    if status == 429:
        return "the Hub is limiting requests. Wait a few minutes and try again."
    if status >= 500:
        return f"the Hub failed with error {status}. Try again later."
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "offline mode is on and the cache cannot serve this. Unset HF_HUB_OFFLINE, or use a local folder."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk is full. Free some space for {constants.HF_HUB_CACHE}, or set HF_HOME to another disk."
    if isinstance(error, PermissionError):
        return f"{error.filename} cannot be written. Set HF_HOME to a folder of your own."
    if status or isinstance(error, ValueError):
        return f"the request was refused: {error}"
    return f"the transfer failed ({error}). Check the connection and try again, or use a local folder."
