"""Reads masks as labels."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError
from kzoo.io.reading import is_grey, read_source
from kzoo.io.scan import Scan
from kzoo.io.sources import Source, source_of

_COLOUR = 1 << 24  # marks a label that is a packed 0xRRGGBB
_FEW_LEVELS = 8
WHITES = (255, 65535)


def read_mask(mask: AnyPath | Source) -> Scan:
    """Reads a mask as one channel of integer labels.

    Labels are grey values, palette indices or packed colours (see `parse_label`). A JPEG or anti-aliased
    mask of one class is cut at mid-range, into 0 and 255.
    """
    scan = read_source(mask if isinstance(mask, Source) else source_of(Path(mask)), as_mask=True)
    pixels = scan.pixels[..., :1] if is_grey(scan.pixels) else scan.pixels
    if pixels.shape[-1] not in (1, 3) or (pixels.shape[-1] == 3 and pixels.dtype != np.uint8) or pixels.min() < 0:
        raise InputError(f"{scan.name}: a mask must be one channel of labels from 0 up, or 8-bit RGB")
    if pixels.dtype.kind == "f":
        pixels = _whole_numbers(pixels, scan.name)
    if scan.lossy:
        labels = _lossy_binary(pixels, scan.name)
    elif pixels.shape[-1] == 3:
        red, green, blue = np.moveaxis(pixels.astype(np.int32), -1, 0)
        labels = np.where((red == green) & (green == blue), red, _COLOUR | red << 16 | green << 8 | blue)
    elif is_anti_aliased(pixels[..., 0]):
        labels = (pixels[..., 0] > pixels.max() / 2) * np.uint8(255)
    else:
        labels = pixels[..., 0].view(np.uint8) if pixels.dtype == bool else pixels[..., 0]
    return replace(scan, pixels=labels[..., None])


def labels_in(labels: np.ndarray) -> list[int]:
    """The values present, in order."""
    if labels.dtype != np.uint8:
        return np.unique(labels).tolist()
    counts = cv2.calcHist([labels.reshape(-1, labels.shape[1])], [0], None, [256], [0, 256])
    return np.flatnonzero(counts).tolist()


def parse_label(label: int | str) -> int:
    """A label from a number or a colour such as `"#ff0000"`."""
    try:
        if isinstance(label, str) and label.startswith("#"):
            red, green, blue = bytes.fromhex(label[1:])
            return red if red == green == blue else _COLOUR | int(label[1:], 16)
        return int(label)
    except ValueError:
        raise InputError(f"A label is a number or a colour such as #ff0000. Received: {label!r}") from None


def show_label(label: int) -> str:
    """Undoes `parse_label`."""
    return f"#{label ^ _COLOUR:06x}" if label >> 24 == 1 else str(label)


def _whole_numbers(pixels: np.ndarray, name: str) -> np.ndarray:
    rounded = np.rint(pixels)
    if pixels.max() > 1.01 and np.abs(pixels - rounded).max() > 0.01:
        raise InputError(f"{name}: labels must be whole numbers. Resample masks by nearest neighbour.")
    return rounded.astype(np.int32)


def has_plateau(selected: np.ndarray, side: int) -> bool:
    """Whether the selection is anywhere thicker than the edge of an object."""
    kernel = np.ones((side, side), np.uint8)
    return any(cv2.erode(plane.view(np.uint8), kernel, borderValue=0).any() for plane in selected)


def is_anti_aliased(values: np.ndarray) -> bool:
    """Whether `(slices, height, width)` whole numbers are a black and white mask with grey edges."""
    white = values.max().item()
    if white not in WHITES:
        return False
    values = np.ascontiguousarray(values if white == 255 else values // 257, np.uint8)
    levels = labels_in(values)
    if len(levels) < 4:  # a single grey may be a class for the objects' borders
        return False
    rows, kernel = values.reshape(-1, values.shape[-1]), np.ones((3, 3), np.uint8)
    brightest, is_grey = cv2.dilate(rows, kernel), (rows > 16) & (rows < 240)
    # Numbered objects also have many values, but each of those fills an area.
    if ((brightest == cv2.erode(rows, kernel)) & is_grey).any():
        return False
    if len(levels) > _FEW_LEVELS:
        return bool(is_grey.any())  # or else they are classes, beside a white that marks what to ignore
    # Thin classes fill no area either, but they keep their value from one pixel to the next.
    varies = brightest != cv2.erode(np.where(rows > 0, rows, np.uint8(255)), kernel)
    return all(16 < level < 240 for level in levels[1:-1]) and bool(varies[is_grey].mean() > 0.5)


def _lossy_binary(pixels: np.ndarray, name: str) -> np.ndarray:
    values = pixels.max(-1)
    peak = int(values.max())
    inside = values > peak / 2 if peak else values > 0
    other_shades = has_plateau((values > 0.15 * peak) & (values < 0.7 * peak), 5)
    usual = np.median(pixels[inside], 0) if peak else 0
    other_colours = has_plateau(inside & (np.abs(pixels - usual).max(-1) > 64), 5)
    if other_shades or other_colours or 0 < peak < 32:
        raise InputError(
            f"{name}: lossy compression has blurred this mask's labels. Only a mask of one bright class "
            "survives it; save this one as PNG."
        )
    return inside * np.uint8(255)
