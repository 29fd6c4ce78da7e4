"""PNG, JPEG, BMP and WebP."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from kzoo.errors import InputError
from kzoo.io.atomic import AnyPath, write_bytes
from kzoo.io.scan import MAX_PIXELS, Scan, check_size

SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp")
# Pillow's own guard stops below the size of a slide; `check_size` takes its place.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_picture(path: Path, as_mask: bool) -> Scan:
    with Image.open(path, formats=("PNG", "JPEG", "BMP", "WEBP")) as picture:
        check_size(path, picture.size)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):  # MPO: a JPEG and its previews
            raise InputError(f"{path}: an animation. Save its frames as a multi-page TIFF.")
        if picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow keeps only the high byte of these

            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = np.atleast_3d(_decoded(picture, as_mask))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
        lossy = picture.format in ("JPEG", "MPO") or (picture.format == "WEBP" and _is_lossy_webp(path))
    if pixels.shape[-1] in (2, 4):
        pixels = _painted(pixels) if as_mask else pixels[..., :-1]
    return Scan(as_displayed(pixels[None], orientation), str(path), lossy=lossy)


def _decoded(picture: Image.Image, as_mask: bool) -> np.ndarray:
    if picture.mode == "CMYK" or (picture.mode == "P" and not as_mask):
        return np.asarray(picture.convert("RGBA"))
    return np.asarray(picture.convert("L") if picture.mode == "1" else picture)


def _is_lossy_webp(path: Path) -> bool:
    with path.open("rb") as file:
        return b"VP8L" not in file.read(4096)


def _painted(pixels: np.ndarray) -> np.ndarray:
    """A mask drawn on a clear layer: clear is background, and paint of one colour, even black, is the object."""
    colours, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == alpha.max():
        return colours
    painted = colours * (alpha > alpha.max() // 2)
    return painted if painted.any() else alpha


def as_displayed(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an EXIF or TIFF orientation to `(slices, height, width, channels)`."""
    flips = {2: (2,), 3: (1, 2), 4: (1,), 6: (2,), 7: (1, 2), 8: (1,)}.get(orientation, ())
    return np.flip(pixels.swapaxes(1, 2) if 5 <= orientation <= 8 else pixels, flips)


def encode_picture(pixels: np.ndarray, suffix: str, options: tuple[int, ...] = ()) -> bytes:
    """A grey or RGB array as the bytes of a file."""
    if pixels.ndim == 3 and pixels.shape[-1] == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def write_picture(path: AnyPath, pixels: np.ndarray) -> None:
    write_bytes(path, encode_picture(pixels, Path(path).suffix.lower()))
