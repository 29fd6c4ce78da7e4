"""CZI, through Zeiss's pylibCZIrw."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from kzoo.io.instruments.image import Level, OpenImage, known_spacing, numbered_parts

_AXES = {"T": "t", "R": "rotation", "I": "illumination", "H": "phase", "V": "view", "B": "block"}
_BLOCK = 1024


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each scene at each time."""
    with czi.open_czi(str(path)) as file:
        counts = {name: len(_range(file, axis)) for axis, name in _AXES.items()}
        return numbered_parts({"scene": len(file.scenes_bounding_rectangle) or 1} | counts)


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """A mosaic's tiles are put where the file places them."""
    with czi.open_czi(str(path)) as file:
        scenes = file.scenes_bounding_rectangle_no_pyramid
        scene = sorted(scenes)[part[0]] if scenes else None
        box = scenes[scene] if scenes else file.total_bounding_rectangle_no_pyramid
        plane = {axis: _range(file, axis)[index] for axis, index in zip(_AXES, part[1:], strict=True)}
        depths, channels = _range(file, "Z"), _range(file, "C")
        is_colour = all(kind.startswith("Bgr") for kind in file.pixel_types.values())
        # What was not scanned would otherwise be a black object on a bright slide.
        unscanned = (float(is_colour),) * 3

        def read(shrink: int, rows: slice, columns: slice) -> np.ndarray:
            top, left, bottom, right = (shrink * end for end in (rows.start, columns.start, rows.stop, columns.stop))
            where = {"roi": (box.x + left, box.y + top, right - left, bottom - top), "scene": scene, "zoom": 1 / shrink}
            one = partial(file.read, **where, background_pixel=unscanned)
            stacks = [np.stack([one(plane=plane | {"Z": z, "C": c}) for z in depths]) for c in channels]
            return np.concatenate([stack[..., ::-1] for stack in stacks], -1)  # from blue, green, red

        root = ElementTree.fromstring(file.raw_metadata)
        metres = [root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XYZ"]
        names = [one.get("Name", "") for one in root.iterfind(".//Image/Dimensions/Channels/Channel")]
        shrinks = [2**power for power in range(8) if not power or min(box.h, box.w) >> power >= _BLOCK]
        yield OpenImage(
            str(path),
            [Level(box.h // shrink, box.w // shrink, partial(read, shrink)) for shrink in shrinks],
            len(depths),
            len(channels) * (3 if is_colour else 1),
            _BLOCK,
            known_spacing([1e3 * float(step or 0) for step in metres], len(depths)),
            tuple(names) if len(names) == len(channels) and not is_colour else (),
            has_stains=not is_colour,
        )


def _range(file: Any, axis: str) -> range:
    return range(*file.total_bounding_box.get(axis, (0, 1)))
