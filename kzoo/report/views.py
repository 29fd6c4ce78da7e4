"""Pictures and outlines of a result's slices, for the report."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from kzoo.core.resizing import resize
from kzoo.inference.outlined import Outlined
from kzoo.io.pictures import encode_picture
from kzoo.objects import Objects
from kzoo.report.columns import tabulated
from kzoo.report.overlay import as_rgb, shown_sides, shrunk
from kzoo.rings.finding import trace_rings
from kzoo.writing.colours import hex_colour_of
from kzoo.writing.outlines import svg_path

View = dict[str, Any]
_LARGEST_SIDE, _SLICE_SIDE, _LEAST_SIDE = 1280, 512, 256
_PAGE_PIXELS = 150 * 1024**2  # which take about 40 MB
_MOST_OBJECTS = 3000  # that can be clicked in one view
_OBJECT_COLUMNS = ("object", "unit", "area", "perimeter", "feret_max", "circularity", "score")
_UNITS = 4  # of a path's coordinates in one pixel, so that they are short whole numbers


def side_for(count: int) -> int:
    """The longest side of the pictures in a report of so many inputs."""
    return int(np.clip(np.sqrt(_PAGE_PIXELS / max(count, 1)), _LEAST_SIDE, _LARGEST_SIDE))


def slice_views(
    result: Outlined, truth: Objects | None = None, side: int = _LARGEST_SIDE, rows: Sequence[Mapping[str, Any]] = ()
) -> list[View]:
    """A view of each upright slice.

    Args:
        truth: On the scan's grid.
        rows: The result's measurements, so that a click on a numbered object can show them.
    """
    scan, objects, views = result.scan, result.objects, []
    sides = shown_sides(scan, min(side, _SLICE_SIDE) if scan.is_stack else side)
    by_number = {row["object"]: row for row in rows} if objects.has_own_numbers else {}
    for index, (plane, name) in enumerate(zip(scan.upright(scan.pixels), scan.upright_names, strict=True)):
        mask = scan.upright(objects.mask)[index]
        view = _pictures(shrunk(result, plane, *sides), result.channel_names) | {
            "name": name,
            "size": [sides[1] * _UNITS, sides[0] * _UNITS],
            "sides": scan.upright_sides,
            "area": int(np.count_nonzero(mask)),
        }
        view |= _outlines(objects, scan.upright(_pixels_of(objects))[index], sides, by_number)
        if truth is not None:
            true_mask = scan.upright(truth.mask)[index]
            is_wrong = mask != true_mask
            view["truth"] = _outlines(truth, scan.upright(_pixels_of(truth))[index], sides, {})["prediction"]
            view["errors"] = int(np.count_nonzero(is_wrong))
            view["missed"], view["extra"] = (_path(is_wrong & (one > 0), sides) for one in (true_mask, mask))
        if result.attention is not None:
            view["attention"] = _jpeg(np.hstack(list(np.moveaxis(result.attention[index], -1, 0))))
            view["gates"] = result.gate_names
        views.append(view)
    return views


def picture_view(picture: np.ndarray, name: str) -> View:
    """A uint8 picture without outlines."""
    size = [side * _UNITS for side in picture.shape[1::-1]]
    return _pictures(picture, ()) | {"name": name, "size": size, "area": 0}


def _pictures(picture: np.ndarray, names: Sequence[str]) -> View:
    """One picture in colour or, where the channels are separate images, each that differs in grey."""
    if not names or picture.shape[-1] == 1:
        return {"image": _jpeg(as_rgb(picture) if picture.shape[-1] > 1 else picture)}
    sharing: dict[bytes, list[int]] = {}
    for index in range(picture.shape[-1]):
        sharing.setdefault(picture[::3, ::3, index].tobytes(), []).append(index)
    return {
        "channels": [[", ".join(names[i] for i in same), _jpeg(picture[..., same[0]])] for same in sharing.values()]
    }


def _jpeg(picture: np.ndarray) -> str:
    return base64.b64encode(encode_picture(picture, ".jpg", (cv2.IMWRITE_JPEG_QUALITY, 80))).decode()


def _pixels_of(objects: Objects) -> np.ndarray:
    return objects.instances if objects.has_own_numbers else objects.mask


def _outlines(objects: Objects, labels: np.ndarray, sides: tuple[int, int], by_number: Mapping[int, Any]) -> View:
    """Each class's colour, SVG path and name. Tracing the shrunk mask bounds their size, however large the image."""
    if not labels.any():
        return {"prediction": []}
    if not objects.has_own_numbers:
        classes = objects.class_names.items()
        return {"prediction": [[hex_colour_of(at), _path(labels == at, sides), name] for at, name in classes]}
    # Each is traced alone, so that neighbours stay apart.
    rings = trace_rings(cv2.resize(labels.astype(np.int32), sides[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    paths: dict[int, str] = {}
    for ring, number in zip(rings, rings.labels.tolist(), strict=True):
        paths[number] = paths.get(number, "") + _thinned(ring)
    if len(objects.class_names) > 1 and by_number:
        of_class = {name: [n for n in paths if by_number[n]["class"] == name] for name in objects.class_names.values()}
    else:
        of_class = {", ".join(objects.class_names.values()): list(paths)}
    colours = {name: hex_colour_of(label) for label, name in objects.class_names.items()}
    view: View = {"prediction": []}
    for name, numbers in of_class.items():
        own = [paths[number] for number in numbers]
        is_clickable = by_number and len(paths) <= _MOST_OBJECTS
        view["prediction"].append([colours.get(name, hex_colour_of(1)), own if is_clickable else "".join(own), name])
    if by_number and len(paths) <= _MOST_OBJECTS:
        in_order = (by_number[number] for numbers in of_class.values() for number in numbers)
        view["objects"] = tabulated([{name: row[name] for name in _OBJECT_COLUMNS} for row in in_order])
    return view


def _path(selected: np.ndarray, sides: tuple[int, int]) -> str:
    if not selected.any():
        return ""
    return "".join(map(_thinned, trace_rings(resize(selected[..., None] * np.uint8(255), *sides)[..., 0], 127.5)))


def _thinned(ring: np.ndarray) -> str:
    return svg_path([np.rint((ring[:: 1 + (len(ring) > 24) + (len(ring) > 60)] + 0.5) * _UNITS).astype(int)])
