"""Where kzoo keeps what it can make again, and how it knows that a file there is still right."""

import hashlib
import os
import zlib
from pathlib import Path

from platformdirs import user_cache_path

from kzoo.core.atomic import replacing
from kzoo.core.messages import log

_PACKAGE = Path(__file__).parents[1]
_SEAL_START = b"\x32\x40"  # in ONNX this begins a 64-character doc_string, so a sealed graph opens in other tools
_SEAL_BYTES = len(_SEAL_START) + 64


def cache_folder() -> Path:
    """`$KZOO_CACHE`, or the user's cache folder."""
    folder = Path(os.environ.get("KZOO_CACHE") or user_cache_path("kzoo"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_key(*facts: object) -> str:
    """A short name that changes whenever the `repr` of one of `facts` does."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def code_key(*parts: str) -> str:
    """A name for kzoo's source as it is now: for all of it, or for some folders and files."""
    sources = sorted(_PACKAGE.rglob("[!.]*.py"))  # an editor's hidden lock file may be a link to nowhere
    sources = [path for path in sources if path.relative_to(_PACKAGE).as_posix().startswith(parts or "")]
    return cache_key([hashlib.sha256(source.read_bytes()).hexdigest() for source in sources])


def write_sealed(path: Path, key: str, content: bytes) -> None:
    """Keeps `content` for `read_sealed`. If the cache is full or read-only, it warns and the work goes on."""
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(content)
            file.write(_seal(key, content))
    except OSError as error:
        log.warning(f"Could not write to the cache, so the next start will be slow too: {error}")


def read_sealed(path: Path, key: str) -> bytearray | None:
    """What `write_sealed` kept under `key`, or None if the file is missing, damaged or another key's."""
    try:
        with path.open("rb") as file:
            # Read and not mapped, so that what was checked cannot change while it is in use.
            content = bytearray(max(os.fstat(file.fileno()).st_size - _SEAL_BYTES, 0))
            file.readinto(content)
            return content if file.read() == _seal(key, content) else None
    except OSError:
        return None


def _seal(key: str, content: bytes | bytearray) -> bytes:
    # This guards against accidents, and every start pays for it. A CRC is several times as fast as SHA-256.
    facts = f"{key} {len(content)} {zlib.crc32(content)}"
    return _SEAL_START + hashlib.sha256(facts.encode()).hexdigest().encode()
