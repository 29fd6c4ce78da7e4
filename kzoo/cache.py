"""Where kzoo keeps what it can make again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`$KZOO_CACHE`, or the user's cache folder."""
    folder = Path(os.environ.get("KZOO_CACHE") or user_cache_path("kzoo"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
