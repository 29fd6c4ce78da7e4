"""COCO's JSON, with polygons or run lengths. One file holds the outlines of many images."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kzoo.annotations.drawing import Drawing, Patch, Plane, Shape, ring_of
from kzoo.io.scan import check_size

_Entry = dict[str, Any]


def is_coco(content: Any) -> bool:
    """Whether parsed JSON is a COCO data set."""
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def split_coco(content: Mapping[str, Any]) -> dict[str, Callable[[], Drawing]]:
    """What reads each image's shapes, by its `file_name`. The slices of a stack that kzoo wrote are one image."""
    names = {category["id"]: category["name"] for category in content.get("categories") or ()}
    by_image: dict[Any, list[_Entry]] = {image["id"]: [] for image in content["images"]}
    if len(by_image) < len(content["images"]):
        raise ValueError("several images have one id")
    for annotation in content["annotations"]:
        if annotation["image_id"] not in by_image:
            raise ValueError(f"an annotation is for the image {annotation['image_id']!r}, which is not listed")
        by_image[annotation["image_id"]].append(annotation)
    files: dict[str, list[_Entry]] = defaultdict(list)
    for image in content["images"]:
        is_slice = "slice" in image or "frame" in image
        files[re.sub(r"#\d+$", "", content["images"][0]["file_name"]) if is_slice else image["file_name"]].append(image)
    return {name.replace("\\", "/"): partial(_drawing, images, by_image, names) for name, images in files.items()}


def _drawing(images: Sequence[_Entry], by_image: Mapping[Any, list[_Entry]], names: Mapping[Any, str]) -> Drawing:
    shapes = []
    for image in images:
        index = image.get("slice", image.get("frame"))
        plane = None if index is None else Plane(own=int(index))
        for position, annotation in enumerate(by_image[image["id"]]):
            category, number = annotation["category_id"], annotation.get("object")
            name = names.get(category, f"class{category}")
            group = number if isinstance(number, int) else f"{image['id']} {position}"
            shapes += [Shape(name, area, group, plane, bool(annotation.get("iscrowd"))) for area in _areas(annotation)]
    height, width = images[0].get("height"), images[0].get("width")
    return Drawing(shapes, "displayed", (int(height), int(width)) if height and width else None)


def _areas(annotation: _Entry) -> Iterator[list[np.ndarray] | Patch]:
    outline = annotation.get("segmentation")
    if not outline:
        raise ValueError("an annotation is only a box. Export polygons or masks")
    if isinstance(outline, dict):
        counts = outline["counts"]
        yield _from_runs(_unpacked(counts) if isinstance(counts, str) else counts, *outline["size"])
    else:
        yield from ([ring_of(polygon)] for polygon in (outline if isinstance(outline[0], list) else [outline]))


def _from_runs(counts: Sequence[int], height: int, width: int) -> Patch:
    """Runs go down the columns, background first. pycocotools would fill a whole image for each object."""
    check_size("a run-length mask", (height, width))
    ends = np.cumsum(counts, dtype=np.int64)
    if min(counts, default=0) < 0 or (len(ends) and ends[-1] > height * width):
        raise ValueError("run lengths do not fit their image")
    if len(ends) < 2:
        return Patch(0, 0, np.zeros((0, 0), bool))
    ends = ends[: len(ends) // 2 * 2]
    left, right = ends[0] // height, -(-ends[-1] // height)
    lengths = np.diff(ends, prepend=left * height, append=right * height)
    columns = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(-1, height)
    rows = np.flatnonzero(columns.any(0))
    top, bottom = (rows[0], rows[-1] + 1) if len(rows) else (0, 0)
    return Patch(int(top), int(left), columns[:, top:bottom].T.copy())


def _unpacked(text: str) -> list[int]:
    """Packed run lengths: five bits to a character, lowest first. From the fourth on, each is a difference."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        value, shift = value | (code & 0b11111) << shift, shift + 5
        if not 0 <= code < 64 or shift > 60:
            raise ValueError("run lengths are damaged")
        if not code & 0b100000:  # the last character of a number, whose top bit is its sign
            value -= 1 << shift if code & 0b10000 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
