"""LIF, through liffile."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from kzoo.io.instruments.image import Level, OpenImage, as_stack, known_spacing, numbered_parts

_WITHIN = ("Z", "C", "Y", "X", "S")


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each series, with each tile of a mosaic and each time apart. Line scans are not images, and are left out."""
    found: dict[tuple[int, ...], str] = {}
    with liffile.LifFile(path) as file:
        for index, image in enumerate(file.images):
            if {"X", "Y"} <= set(image.dims) and not image.is_flim:
                title = re.sub(r"[^\w-]+", "-", f"{index + 1} {image.name}") if len(file.images) > 1 else ""
                counts = {{"M": "tile"}.get(axis, axis.lower()): side for axis, side in _loops(image).items()}
                found |= {(index, *rest): label for rest, label in numbered_parts(counts, title).items()}
    return found


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """A frame is stored whole, so it is read whole."""
    with liffile.LifFile(path) as file:
        image: Any = file.images[part[0]]
        sizes, wanted = image.sizes, dict(zip(_loops(image), part[1:], strict=True))
        depth, channels, is_colour = sizes.get("Z", 1), sizes.get("C", 1), "S" in sizes

        def frame(**place: int) -> np.ndarray:
            return image.frame(**{axis: index for axis, index in (wanted | place).items() if axis in sizes})

        def read(rows: slice, columns: slice) -> np.ndarray:
            pixels = np.array([[frame(Z=z, C=c) for c in range(channels)] for z in range(depth)])
            return as_stack(pixels, "ZC" + "".join(image.dims[-2 - is_colour :]))[:, rows, columns]

        metres = [np.diff(image.coords.get(axis, [0.0, 0.0])[:2]).item() for axis in "XYZ"]
        # The file names a channel by the colour that it is shown in.
        names = [one.get("LUTName", "") for one in image.xml_element.iterfind("Data/Image/*/Channels/*")]
        yield OpenImage(
            str(path),
            [Level(sizes["Y"], sizes["X"], read)],
            depth,
            channels * sizes.get("S", 1),
            spacing=known_spacing([1e3 * step for step in metres], depth),
            channel_names=tuple(names) if len(names) == channels and not is_colour else (),
            has_stains=not is_colour,
        )


def _loops(image: Any) -> dict[str, int]:
    return {axis: side for axis, side in image.sizes.items() if axis not in _WITHIN}
