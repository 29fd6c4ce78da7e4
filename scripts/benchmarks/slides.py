"""Makes slides of any size from a small one."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile

_TILE, _SHRINKS = 256, (1, 4, 16)


def write_slide(path: Path, picture: np.ndarray, side: int, tissue: float = 1.0) -> None:
    """A pyramidal JPEG OME-TIFF that repeats an RGB picture's middle, mirrored, over the top `tissue` of its height."""
    half = 2 ** int(np.log2(min(picture.shape[:2])))
    top, left = (np.subtract(picture.shape[:2], half) // 2).tolist()
    pattern = np.pad(picture[top : top + half, left : left + half], ((0, half), (0, half), (0, 0)), "symmetric")
    options: Any = {"dtype": "uint8", "tile": (_TILE, _TILE), "compression": "jpeg", "photometric": "ycbcr"}
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as tiff:
        for shrink in _SHRINKS:
            small = cv2.resize(pattern, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            place: Any = {"subifds": len(_SHRINKS) - 1} if shrink == 1 else {"subfiletype": 1}
            tiff.write(_tiles(small, side // shrink, tissue), shape=(side // shrink,) * 2 + (3,), **options | place)


def _tiles(pattern: np.ndarray, side: int, tissue: float) -> Iterator[bytes]:
    """Each different tile is compressed once."""
    pattern = np.tile(pattern, (max(_TILE // len(pattern), 1),) * 2 + (1,))
    places = product(range(0, len(pattern), _TILE), repeat=2)
    encoded = {(y, x): imagecodecs.jpeg8_encode(pattern[y : y + _TILE, x : x + _TILE].copy(), 85) for y, x in places}
    glass = imagecodecs.jpeg8_encode(np.full((_TILE, _TILE, 3), 242, np.uint8))
    for y, x in product(range(0, side, _TILE), repeat=2):
        yield bytes(encoded[y % len(pattern), x % len(pattern)] if y < tissue * side else glass)
