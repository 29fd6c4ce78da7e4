"""Tells the formats of outlines apart, and names the file in whatever goes wrong with one."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from kzoo.annotations.coco import is_coco, split_coco
from kzoo.annotations.drawing import Drawing
from kzoo.annotations.geojson import is_geojson, read_geojson
from kzoo.annotations.labelme import is_labelme, read_labelme
from kzoo.annotations.own_formats import read_points, read_svg
from kzoo.annotations.yolo import class_names, read_yolo
from kzoo.core.errors import InputError

MAX_BYTES = 2**30  # of one file of outlines
ReadDrawing = Callable[[], Drawing]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns any fault in reading a file of outlines into an `InputError` that names it."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ValueError(f"{size:,} bytes is past the limit of {MAX_BYTES:,}")
        yield
    except Exception as error:  # each parser has errors of its own, and none of them names the file
        cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read as outlines: {cause}") from error


def read_drawing(paths: Sequence[Path], yolo_names: Mapping[int, str] | None = None) -> Drawing:
    """The outlines of one image, from one file or from several `.roi` files.

    Args:
        yolo_names: The names of YOLO's classes, where they have been looked up already.
    """
    path, suffix = paths[0], paths[0].suffix.lower()
    with naming(path):
        if suffix in (".roi", ".zip"):
            from kzoo.annotations.imagej import read_rois

            return read_rois(paths)
        if suffix in (".geojson", ".json"):
            return _from_json(json.loads(path.read_bytes()))
        if suffix == ".txt":
            return read_yolo(path, class_names(path.parent) if yolo_names is None else yolo_names)
        if suffix in (".csv", ".svg"):
            return read_points(path) if suffix == ".csv" else read_svg(path)
        from kzoo.annotations.rtstruct import read_rtstruct

        return read_rtstruct(path)


def drawings_in_json(path: Path) -> dict[str | None, ReadDrawing]:
    """What reads each image's outlines in a JSON file, by the image's name if it gives one. Other JSON gives none."""
    with naming(path):
        content = json.loads(path.read_bytes())
        if is_coco(content):
            return {name: partial(_named, path, read) for name, read in split_coco(content).items()}
        if is_labelme(content):
            return {str(content["imagePath"]).replace("\\", "/"): partial(read_drawing, [path])}
    return {None: partial(read_drawing, [path])} if is_geojson(content) else {}


def _named(path: Path, read: ReadDrawing) -> Drawing:
    with naming(path):
        return read()


def _from_json(content: Any) -> Drawing:
    if is_labelme(content):
        return read_labelme(content)
    if not is_coco(content):
        return read_geojson(content)
    if len(images := split_coco(content)) != 1:
        raise ValueError(f"it is for {len(images)} images, not one")
    return next(iter(images.values()))()
