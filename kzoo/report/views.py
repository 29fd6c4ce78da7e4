"""Small pictures and outlines of a result's slices, for the report."""

import base64
from typing import Any

import cv2
import numpy as np

from kzoo.contours import find_contours
from kzoo.inference.outlined import Outlined
from kzoo.io.intensity import resize
from kzoo.io.pictures import encode_picture
from kzoo.objects import Objects
from kzoo.report.overlay import preview
from kzoo.writing.colours import hex_colour_of
from kzoo.writing.outlines import svg_path

View = dict[str, Any]
_SIDE = 224
_UNITS = 4  # of a path's coordinates in one pixel, so that they are short whole numbers


def slice_views(result: Outlined, truth: Objects | None = None) -> list[View]:
    """A view of each upright slice. `truth` is on the scan's grid."""
    scan, views = result.scan, []
    for index, (plane, labels) in enumerate(
        zip(scan.upright(scan.pixels), scan.upright(_pixels_of(result.objects)), strict=True)
    ):
        picture = preview(result, plane, _SIDE)
        height, width = picture.shape[:2]
        view = {
            "image": _jpeg(picture),
            "size": [width * _UNITS, height * _UNITS],
            "area": int(np.count_nonzero(labels)),
            "prediction": _paths(labels, result.objects, height, width),
        }
        if truth is not None:
            view["truth"] = _paths(scan.upright(_pixels_of(truth))[index], truth, height, width)
        if result.attention is not None:
            view["attention"] = _jpeg(np.hstack(list(np.moveaxis(result.attention[index], -1, 0))))
        views.append(view)
    return views


def _jpeg(picture: np.ndarray) -> str:
    return base64.b64encode(encode_picture(picture, ".jpg", (cv2.IMWRITE_JPEG_QUALITY, 70))).decode()


def _pixels_of(objects: Objects) -> np.ndarray:
    return objects.instances if objects.has_own_numbers else objects.mask


def _paths(labels: np.ndarray, objects: Objects, height: int, width: int) -> list[list[str]]:
    """Each class's colour and SVG path. Tracing the shrunk mask bounds their size, however large the image."""
    paths = []
    for label in objects.class_names if labels.any() else ():
        if objects.has_own_numbers:  # each is traced alone, so that neighbours stay apart
            rings = find_contours(cv2.resize(labels.astype(np.int32), (width, height), interpolation=cv2.INTER_NEAREST))
        else:
            rings = find_contours(resize((labels == label)[..., None] * np.uint8(255), height, width), 127.5)
        points = [np.rint((ring[:: 1 + (len(ring) > 40)] + 0.5) * _UNITS).astype(int) for ring in rings]
        paths.append([hex_colour_of(label), svg_path(points)])
    return paths
