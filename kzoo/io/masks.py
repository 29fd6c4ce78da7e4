"""Reads masks as labels, and writes them losslessly."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from kzoo.errors import InputError
from kzoo.io.atomic import AnyPath, replacing
from kzoo.io.pictures import write_picture
from kzoo.io.reading import is_grey, read_source
from kzoo.io.scan import Scan
from kzoo.io.sources import NIFTI_SUFFIXES, TIFF_SUFFIXES, Source, source_of, suffix_of

MASK_SUFFIXES = (".png", ".bmp", *TIFF_SUFFIXES, *NIFTI_SUFFIXES)
_COLOUR = 1 << 24  # marks a label that is a packed 0xRRGGBB
_FEW_LEVELS = 8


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
    elif pixels.dtype == np.uint8 and scan.kind == "picture" and _is_anti_aliased(pixels[..., 0]):
        labels = (pixels[..., 0] > 127) * np.uint8(255)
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
    return f"#{label ^ _COLOUR:06x}" if label >> 24 == 1 else str(label)


def _whole_numbers(pixels: np.ndarray, name: str) -> np.ndarray:
    rounded = np.rint(pixels)
    if pixels.max() > 1.01 and np.abs(pixels - rounded).max() > 0.01:
        raise InputError(f"{name}: labels must be whole numbers. Resample masks by nearest neighbour.")
    return rounded.astype(np.int32)


def _has_plateau(selected: np.ndarray, side: int) -> bool:
    """Whether the selection is anywhere thicker than the edge of an object."""
    kernel = np.ones((side, side), np.uint8)
    return any(cv2.erode(plane.view(np.uint8), kernel, borderValue=0).any() for plane in selected)


def _is_anti_aliased(values: np.ndarray) -> bool:
    levels = labels_in(values)
    if levels[-1] != 255 or len(levels) <= _FEW_LEVELS:
        return False
    # Numbered objects also have many values, but each of those fills an area.
    kernel = np.ones((3, 3), np.uint8)
    between = ((cv2.dilate(v, kernel) == cv2.erode(v, kernel)) & (v > 16) & (v < 240) for v in values)
    return not any(flat.any() for flat in between)


def _lossy_binary(pixels: np.ndarray, name: str) -> np.ndarray:
    values = pixels.max(-1)
    peak = int(values.max())
    inside = values > peak / 2 if peak else values > 0
    other_shades = _has_plateau((values > 0.15 * peak) & (values < 0.7 * peak), 5)
    usual = np.median(pixels[inside], 0) if peak else 0
    other_colours = _has_plateau(inside & (np.abs(pixels - usual).max(-1) > 64), 5)
    if other_shades or other_colours or 0 < peak < 32:
        raise InputError(
            f"{name}: lossy compression has blurred this mask's labels. Only a mask of one bright class "
            "survives it; save this one as PNG."
        )
    return inside * np.uint8(255)


def write_mask(path: AnyPath, mask: np.ndarray, scan: Scan | None = None, binary: bool = False) -> None:
    """Writes `(slices, height, width)` labels. A `binary` mask is 0/255, so that it shows, except in NIfTI."""
    suffix = suffix_of(Path(path))
    if suffix in NIFTI_SUFFIXES:
        from kzoo.io.nifti import write_nifti

        write_nifti(path, mask, scan or Scan(mask[..., None]))
        return
    mask = (mask > 0) * np.uint8(255) if binary else mask
    if suffix in TIFF_SUFFIXES:
        import tifffile

        with replacing(path) as draft:
            tifffile.imwrite(draft, mask if len(mask) > 1 else mask[0], photometric="minisblack", compression="zlib")
    elif len(mask) == 1 and mask.dtype.itemsize <= {".png": 2, ".bmp": 1}.get(suffix, 0):
        write_picture(path, mask[0])
    else:
        raise InputError(f"{path}: this format cannot hold the mask without loss. Use .tif or .nii.gz.")
