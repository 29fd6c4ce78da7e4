"""PNG, JPEG, BMP, GIF and WebP."""

import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from kzoo.core.atomic import AnyPath, write_bytes
from kzoo.core.errors import InputError
from kzoo.io.orientation import as_displayed, valid_orientation
from kzoo.io.scan import Scan, check_size
from kzoo.io.webp import read_webp_header

SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp")
_lifting_the_limit = threading.Lock()


class _StillGif(GifImageFile):
    """A GIF that prepares no canvas for a second frame, a step at which Pillow applies its own size limit."""

    @property
    def disposal_method(self) -> int:
        return 0

    @disposal_method.setter
    def disposal_method(self, method: int) -> None:
        pass


def _open_jpeg(path: Path) -> ImageFile:
    """From Pillow 13, a JPEG's header is refused past a limit that the whole process shares. kzoo checks its own."""
    try:
        return JpegImageFile(path)
    except Image.DecompressionBombError:
        with _lifting_the_limit:
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                return JpegImageFile(path)  # this reads no pixels
            finally:
                Image.MAX_IMAGE_PIXELS = limit


# `Image.open` warns far below kzoo's limit, by a setting that the whole process shares. These classes do not.
_FORMATS: dict[bytes, Callable[[Path], ImageFile]] = {
    b"\x89PNG": PngImageFile,
    b"\xff\xd8\xff": _open_jpeg,
    b"BM": BmpImageFile,
    b"GIF8": _StillGif,
}


def read_picture(path: Path, as_mask: bool) -> Scan:
    """Reads a picture by its content, whatever its suffix, and turns it as a viewer would."""
    with path.open("rb") as file:
        start = file.read(12)
    pixels, exif, lossy = _read_webp(path) if start[8:] == b"WEBP" else _read_with_pillow(path, start, as_mask)
    if pixels.shape[-1] in (2, 4):
        pixels = painted(pixels[..., :-1], pixels[..., -1:]) if as_mask else pixels[..., :-1]
    orientation = valid_orientation(exif.get(ExifTags.Base.Orientation))
    return Scan(as_displayed(pixels[None], orientation), str(path), lossy=lossy, orientation=orientation)


def _read_with_pillow(path: Path, start: bytes, as_mask: bool) -> tuple[np.ndarray, Image.Exif, bool]:
    """The `(height, width, channels)` pixels with any alpha, the EXIF tags, and whether the format is lossy."""
    opener = next((opener for magic, opener in _FORMATS.items() if start.startswith(magic)), None)
    if opener is None:
        raise InputError(f"{path}: cannot be read: it holds no PNG, JPEG, BMP, GIF or WebP picture")
    with opener(path) as picture:
        check_size(path, picture.size, 4 if picture.mode == "P" else len(picture.getbands()))
        _refuse_animation(path, getattr(picture, "is_animated", False))
        if picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
            import imagecodecs  # Pillow keeps only the high byte of these

            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = np.atleast_3d(_decoded(picture, as_mask))
        return pixels, picture.getexif(), picture.format == "JPEG"


def _decoded(picture: Image.Image, as_mask: bool) -> np.ndarray:
    """A picture's values. A mask keeps its palette indices, except in GIF, whose writers renumber them."""
    if picture.format == "GIF" or picture.mode == "CMYK" or (picture.mode == "P" and not as_mask):
        return np.asarray(picture.convert("RGBA"))
    return np.asarray(picture.convert("L") if picture.mode == "1" else picture)


def _read_webp(path: Path) -> tuple[np.ndarray, Image.Exif, bool]:
    """As `_read_with_pillow`. Pillow cannot open a WebP without applying its own size limit."""
    import imagecodecs

    content = path.read_bytes()
    header = read_webp_header(content)
    check_size(path, header.size, 4)
    _refuse_animation(path, header.frames > 1)
    exif = Image.Exif()
    exif.load(header.exif)
    return imagecodecs.webp_decode(content, index=0), exif, header.lossy


def _refuse_animation(path: Path, is_animated: bool) -> None:
    """Refuses a picture of several frames, rather than drop all but the first."""
    if is_animated:
        raise InputError(f"{path}: an animation. Save its frames as a multi-page TIFF.")


def painted(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """A mask drawn on a clear layer: clear is background, and paint of one colour, even black, is the object."""
    if alpha.min() == alpha.max():
        return colours
    paint = colours * (alpha > alpha.max() / 2)
    return paint if paint.any() else alpha


def encode_picture(pixels: np.ndarray, suffix: str, options: tuple[int, ...] = ()) -> bytes:
    """A grey or RGB array as the bytes of a file."""
    if pixels.ndim == 3 and pixels.shape[-1] == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def write_picture(path: AnyPath, pixels: np.ndarray) -> None:
    """Writes a grey or RGB array atomically, in the format of the suffix."""
    write_bytes(path, encode_picture(pixels, Path(path).suffix.lower()))
