"""Keeps prepared samples on disk, so that a data set may be larger than memory."""

import os
import tempfile
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kzoo.core.cache import cache_folder


class ArrayFile:
    """Arrays in a temporary file. The system's page cache keeps as many in memory as fit."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __getstate__(self) -> str:
        """For the loader's worker processes. The file has no name, but Linux lets them open it by this path."""
        self._file.flush()
        return f"/proc/{os.getpid()}/fd/{self._file.fileno()}"

    def __setstate__(self, path: str) -> None:
        self._file, self._lock = Path(path).open("r+b"), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> "StoredArray":
        """Appends an array."""
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(array.tobytes())
        return StoredArray(self, offset, array.shape, array.dtype)

    def fill(self, offset: int, array: np.ndarray) -> np.ndarray:
        """Reads the bytes at `offset` into `array`."""
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(array.data)
        return array


@dataclass(frozen=True)
class StoredArray:
    """Where an array lies in an `ArrayFile`."""

    store: ArrayFile
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def get(self) -> np.ndarray:
        """Reads it back."""
        return self.store.fill(self.offset, np.empty(self.shape, self.dtype))
