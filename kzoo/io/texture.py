"""Tells an image from a mask by what it shows, where its name is misleading."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

_FORMATS = ("TIFF", "PNG", "JPEG", "BMP", "GIF", "WEBP")
_SIDE = 512  # a larger JPEG is decoded at about this size
_MOST_PIXELS = 2**25
_JPEG_RINGING = 24  # grey levels beside a mask's black and white
_FEW_LEVELS = 16
_LEAST_VARYING_SHARE = 0.25
# Without loss, texture does not compress further than this. That spares opening or decoding most masks.
_LEAST_BYTES, _LEAST_BYTES_A_PIXEL = 1536, 0.05


def is_plainly_image(path: Path) -> bool:
    """Whether a file's pixels vary nearly everywhere. A mask is flat but for its edges."""
    is_tiny = path.suffix.lower() in (".png", ".tif", ".tiff") and path.is_file() and path.stat().st_size < _LEAST_BYTES
    plane = None if is_tiny else _sample(path)
    if plane is None:
        return False
    varying = (plane[:, 1:] != plane[:, :-1]).any(-1)
    return bool(varying.sum() > varying.size * _LEAST_VARYING_SHARE) and len(np.unique(plane)) > _FEW_LEVELS


def is_plainly_mask(path: Path) -> bool:
    """Whether a file holds only a few values."""
    plane = _sample(path)
    return plane is not None and len(np.unique(plane)) <= _FEW_LEVELS


def _sample(path: Path) -> np.ndarray | None:
    """One `(height, width, channels)` plane, or None where that is slow to get, as in a slide, or fails."""
    try:
        return np.atleast_3d(_middle_slice(path) if path.name.lower().endswith((".nii", ".nii.gz")) else _picture(path))
    except Exception:  # each decoder has errors of its own, and then the name decides
        return None


def _middle_slice(path: Path) -> np.ndarray:
    import nibabel

    image: Any = nibabel.load(path)
    _check_count(image.shape[0] * image.shape[1])
    return image.dataobj[(slice(None), slice(None), *(side // 2 for side in image.shape[2:]))]


def _picture(path: Path) -> np.ndarray:
    with Image.open(path, formats=_FORMATS) as picture:
        picture.draft(None, (_SIDE, _SIDE))
        _check_count(count := picture.width * picture.height)
        if picture.format in ("JPEG", "MPO"):
            return np.asarray(picture).clip(_JPEG_RINGING, 255 - _JPEG_RINGING)
        if path.stat().st_size < count * _LEAST_BYTES_A_PIXEL:
            return np.zeros((1, 1))
        return np.asarray(picture)


def _check_count(pixels: int) -> None:
    if pixels > _MOST_PIXELS:
        raise ValueError("too large for a glance")
