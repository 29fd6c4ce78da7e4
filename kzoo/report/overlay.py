"""Contours drawn over an image."""

import cv2
import numpy as np

from kzoo.core.resizing import resize, zoomed_sides
from kzoo.inference.outlined import Outlined, fullest
from kzoo.io import Scan
from kzoo.io.pictures import encode_picture
from kzoo.rings.finding import trace_rings
from kzoo.writing.colours import colour_of

LARGEST_SIDE = 2048
_FRACTION_BITS = 4
_NOTEBOOK_SIDE = 768


def as_rgb(plane: np.ndarray) -> np.ndarray:
    """uint8 `(height, width, channels)` for display: grey repeated, or the first three channels."""
    return plane.take(np.minimum(range(3), plane.shape[-1] - 1), -1) if plane.shape[-1] != 3 else plane


def shrunk(result: Outlined, plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """One of the result's slices as uint8, at this size."""
    stride = max(max(plane.shape[:2]) // (2 * max(height, width)), 1)  # a slide is thinned first, to bound the memory
    return resize(result.intensity.apply(plane[::stride, ::stride]), height, width)


def preview(result: Outlined, plane: np.ndarray, longest: int) -> np.ndarray:
    """One of the result's slices as RGB, with no side above `longest`."""
    return as_rgb(shrunk(result, plane, *zoomed_sides(plane, min(longest / max(plane.shape[:2]), 1))))


def shown_sides(scan: Scan, longest: int) -> tuple[int, int]:
    """The height and width at which upright slices keep their true shape, with no side above `longest`."""
    steps = np.array(scan.upright_spacing or (1, 1))
    sides = scan.upright(scan.pixels).shape[1:3] * steps / steps.min()
    height, width = np.rint(sides * min(longest / sides.max(), 1)).clip(1).astype(int).tolist()
    return height, width


def overlay_png(result: Outlined) -> bytes:
    """The `overlay`, at a size for a notebook."""
    return bytes(encode_picture(overlay(result, _NOTEBOOK_SIDE), ".png"))


def overlay(result: Outlined, longest: int = LARGEST_SIDE) -> np.ndarray:
    """The slice with the most object, with its contours. A scan's is upright."""
    scan, objects = result.scan, result.objects
    if scan.affine is None:
        plane, contours = scan.pixels[result.fullest_slice], objects.rings[result.fullest_slice]
        picture = preview(result, plane, longest)
    else:
        masks = scan.upright(objects.mask)
        index = fullest(masks)
        picture = as_rgb(shrunk(result, scan.upright(scan.pixels)[index], *shown_sides(scan, longest)))
        contours = trace_rings(np.ascontiguousarray(masks[index]))
    picture = np.array(picture, order="C")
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
