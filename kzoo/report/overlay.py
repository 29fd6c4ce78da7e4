"""Contours drawn over an image."""

import cv2
import numpy as np

from kzoo.inference.outlined import Outlined
from kzoo.io.intensity import resize
from kzoo.io.pictures import encode_picture
from kzoo.writing.colours import colour_of

LARGEST_SIDE = 2048
_FRACTION_BITS = 4
_NOTEBOOK_SIDE = 768


def as_rgb(plane: np.ndarray) -> np.ndarray:
    """uint8 `(height, width, channels)` for display: grey repeated, or the first three channels."""
    return plane.take(np.minimum(range(3), plane.shape[-1] - 1), -1) if plane.shape[-1] != 3 else plane


def preview(result: Outlined, plane: np.ndarray, longest: int) -> np.ndarray:
    """One of the result's slices as RGB, with no side above `longest`."""
    stride = max(max(plane.shape[:2]) // (2 * longest), 1)  # a slide is thinned first, to bound the memory
    shrink = min(longest / max(plane.shape[:2]), 1)
    sides = (max(round(side * shrink), 1) for side in plane.shape[:2])
    return resize(as_rgb(result.intensity.apply(plane[::stride, ::stride])), *sides)


def overlay_png(result: Outlined) -> bytes:
    """The fullest slice with its contours, at a size for a notebook."""
    return bytes(encode_picture(overlay(result, result.fullest_slice, _NOTEBOOK_SIDE), ".png"))


def overlay(result: Outlined, index: int, longest: int = LARGEST_SIDE) -> np.ndarray:
    """A stored slice with its contours."""
    picture = np.array(preview(result, result.scan.pixels[index], longest), order="C")
    contours = result.objects.rings[index]
    scale, thickness = np.divide(picture.shape[1::-1], contours.shape[::-1]), 1 + max(picture.shape) // 700
    if contours:  # a line must not hide a small object. A ring has about four points for each pixel across it.
        thickness = int(np.clip(np.median(np.diff(contours.offsets)) / 4 * scale.min() / 20, 1, thickness))
    for label in np.unique(contours.labels).tolist():
        rings = [
            np.rint(((ring + 0.5) * scale - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
            for ring, own in zip(contours, contours.labels, strict=True)
            if own == label
        ]
        cv2.polylines(picture, rings, True, colour_of(label), thickness, cv2.LINE_AA, _FRACTION_BITS)
    return picture
