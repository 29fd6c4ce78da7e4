"""Brings shapes from their file's coordinates onto a scan's slices."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kzoo.annotations.drawing import Drawing, Patch, Plane, Shape
from kzoo.core.errors import InputError
from kzoo.io.affines import LPS_TO_RAS
from kzoo.io.scan import Scan

_OFF_SLICE = 0.25  # of the distance between slices


def canvas_of(drawing: Drawing, scan: Scan) -> tuple[int, int, int]:
    """The slices, height and width that the shapes are filled into."""
    slices, height, width = scan.grid
    if drawing.size not in (None, (height, width)):
        drawn = "x".join(map(str, reversed(drawing.size or ())))
        raise InputError(f"it was drawn on an image of {drawn}, but {scan.name} is {width}x{height}")
    return (slices, width, height) if drawing.space == "stored" and scan.orientation >= 5 else (slices, height, width)


def extent_of(drawing: Drawing, name: str) -> tuple[int, int, int]:
    """The slices, height and width of the least image that holds a drawing, for want of the real one."""
    if drawing.space in ("shares", "patient"):
        raise InputError(f"{name}: these outlines can be measured only with their image")
    slices, corner = 1, np.ones(2)
    for shape in drawing.shapes:
        slices = max(slices, 1 + max(place or 0 for place in shape.plane or (0,)))
        if isinstance(shape.area, Patch):
            corner = np.maximum(corner, np.add((shape.area.top, shape.area.left), shape.area.pixels.shape))
        else:
            corner = np.concatenate([[corner[::-1]], *shape.area]).max(0)[::-1]
    height, width = drawing.size or (int(side) + 2 for side in corner)
    return slices, height, width


def placed(drawing: Drawing, scan: Scan) -> Iterator[tuple[int, Shape]]:
    """Each shape with its slice, and with pixel centres at whole numbers."""
    scale = np.array(scan.grid[:0:-1]) if drawing.space == "shares" else 1
    for shape in drawing.shapes:
        if drawing.space == "patient":
            yield from _from_patient(shape, scan)
            continue
        if not isinstance(shape.area, Patch):
            shape = replace(shape, area=[ring * scale - 0.5 for ring in shape.area])
        if shape.plane is None or not scan.is_stack:  # ImageJ keeps a position on ROIs drawn on a projection too
            yield from ((index, shape) for index in range(scan.grid[0]))
        else:
            yield _slice_of(shape.plane, scan), shape


def _slice_of(plane: Plane, scan: Scan) -> int:
    count = scan.grid[0]
    if plane.own is not None:
        index = plane.own
    elif plane.page is not None and scan.pages and scan.kind != "dicom":  # the pages between are other channels'
        index = bisect_right(scan.pages, plane.page) - 1
    elif plane.page is not None and "C" in scan.imagej_axes:
        index = plane.page // scan.every_channel.shape[-1]
    else:
        # A stack has one axis, which another tool may call by the other name.
        index = plane.page if plane.page is not None else max(plane.z or 0, plane.t or 0)
        if scan.pages and scan.kind == "dicom":
            index = scan.pages.index(index) if index in scan.pages else count
    if not 0 <= index < count:
        raise InputError(f"it has an outline on a slice that {scan.name} lacks; that has {count}")
    return index


def _from_patient(shape: Shape, scan: Scan) -> Iterator[tuple[int, Shape]]:
    if scan.affine is None:
        raise InputError(f"an RTSTRUCT needs an image with positions in the patient, and {scan.name} has none")
    to_pixels = np.linalg.inv(LPS_TO_RAS @ scan.affine)
    by_slice = defaultdict(list)
    for ring in shape.area:
        assert isinstance(ring, np.ndarray)
        points = ring @ to_pixels[:3, :3].T + to_pixels[:3, 3]
        index = round(points[:, 2].mean())
        if np.abs(points[:, 2] - index).max() > _OFF_SLICE or not 0 <= index < scan.grid[0]:
            raise InputError(f"a contour of {shape.name} does not lie in a slice of {scan.name}")
        by_slice[index].append(points[:, :2])
    for index, rings in by_slice.items():
        yield index, replace(shape, area=rings, group=shape.name)
