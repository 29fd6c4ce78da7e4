"""LabelMe's JSON. Its shapes are drawn with Pillow, as LabelMe draws them, so the edge's pixels count too."""

import base64
import io
import math
from collections import Counter
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from kzoo.annotations.drawing import Drawing, Patch, Shape, ring_of
from kzoo.io.scan import check_size

_AREAS = ("polygon", "oriented_rectangle", "rectangle", "circle", "mask")
_MARKS = ("point", "points", "line", "linestrip")


def is_labelme(content: Any) -> bool:
    """Whether parsed JSON is LabelMe's."""
    return isinstance(content, dict) and "shapes" in content and "imagePath" in content


def read_labelme(content: dict[str, Any]) -> Drawing:
    """The areas among the shapes. Those with one label and `group_id` are one object."""
    is_sized = content.get("imageHeight") and content.get("imageWidth")
    size = (int(content["imageHeight"]), int(content["imageWidth"])) if is_sized else None
    shapes = []
    skipped: Counter[str] = Counter()
    for shape in content["shapes"]:
        kind, points = shape.get("shape_type") or "polygon", ring_of(shape["points"])
        if kind not in (*_AREAS, *_MARKS):
            raise ValueError(f"{kind!r} is not a type of shape")
        if kind in _MARKS or len(points) < (3 if kind == "polygon" else 2):
            skipped["points or lines"] += 1
            continue
        patch = _given(points, shape["mask"]) if kind == "mask" else _drawn(kind, points, size)
        group = None if shape.get("group_id") is None else str(shape["group_id"])
        shapes.append(Shape(shape["label"], patch, group))
    return Drawing(shapes, "displayed", size, skipped)


def _given(points: np.ndarray, encoded: str) -> Patch:
    with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as picture:
        return Patch(int(points[0, 1]), int(points[0, 0]), np.asarray(picture.convert("L")) > 0)


def _drawn(kind: str, points: np.ndarray, size: tuple[int, int] | None) -> Patch:
    if kind == "circle":
        radius = math.dist(points[0], points[1])
        points = np.array([points[0] - radius, points[0] + radius])
    elif kind == "rectangle":
        points = np.array([points.min(0), points.max(0)])
    corner = np.floor(points.min(0)).clip(0)
    width, height = (
        (np.minimum(points.max(0) + 2, size[::-1] if size else np.inf) - corner).clip(1).astype(int).tolist()
    )
    check_size("a shape", (height, width))
    canvas = Image.new("L", (width, height))
    pen = ImageDraw.Draw(canvas)
    draw: Any = {"circle": pen.ellipse, "rectangle": pen.rectangle}.get(kind, pen.polygon)
    draw((points - corner).ravel().tolist(), fill=1, outline=1)
    return Patch(int(corner[1]), int(corner[0]), np.asarray(canvas) > 0)
