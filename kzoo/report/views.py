"""Small pictures and outlines of a result's slices, for the report."""

import base64
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from kzoo.contours import find_contours
from kzoo.io.intensity import resize
from kzoo.io.outlines import hex_colour_of, svg_path
from kzoo.io.pictures import encode_picture
from kzoo.report.overlay import preview

if TYPE_CHECKING:
    from kzoo.inference.result import Segmentation

View = dict[str, Any]
_SIDE = 224
_UNITS = 4  # of a path's coordinates in one pixel, so that they are short whole numbers


def slice_views(result: "Segmentation", truth: np.ndarray | None = None) -> list[View]:
    """A view of each upright slice. `truth` holds class numbers on the scan's grid."""
    scan, views = result.scan, []
    for index, (plane, labels) in enumerate(zip(scan.upright(scan.pixels), scan.upright(result.labels), strict=True)):
        picture = preview(result, plane, _SIDE)
        height, width = picture.shape[:2]
        view = {
            "image": _jpeg(picture),
            "size": [width * _UNITS, height * _UNITS],
            "area": int(np.count_nonzero(labels)),
            "prediction": _paths(labels, len(result.classes), height, width),
        }
        if truth is not None:
            view["truth"] = _paths(scan.upright(truth)[index], len(result.classes), height, width)
        if result.attention is not None:
            view["attention"] = _jpeg(np.hstack(list(np.moveaxis(result.attention[index], -1, 0))))
        views.append(view)
    return views


def _jpeg(picture: np.ndarray) -> str:
    return base64.b64encode(encode_picture(picture, ".jpg", (cv2.IMWRITE_JPEG_QUALITY, 70))).decode()


def _paths(labels: np.ndarray, classes: int, height: int, width: int) -> list[list[str]]:
    """Each class's colour and SVG path. Tracing the shrunk mask bounds their size, however large the image."""
    paths = []
    for number in range(1, classes + 1) if labels.any() else ():
        rings = find_contours(resize((labels == number)[..., None] * np.uint8(255), height, width), 127.5)
        points = [np.rint((ring[:: 1 + (len(ring) > 40)] + 0.5) * _UNITS).astype(int) for ring in rings]
        paths.append([hex_colour_of(number), svg_path(points)])
    return paths
