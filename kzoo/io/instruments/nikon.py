"""ND2, through the nd2 package."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from kzoo.io.instruments.image import Level, OpenImage, as_stack, known_spacing, numbered_parts

_IN_A_FRAME = ("C", "Y", "X", "S")


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each stage position at each time."""
    with nd2.ND2File(path) as file:
        return numbered_parts({{"P": "position"}.get(axis, axis.lower()): side for axis, side in _loops(file).items()})


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """A frame is stored whole, so it is read whole."""
    with nd2.ND2File(path) as file:
        sizes, wanted = file.sizes, dict(zip(_loops(file), part, strict=True))
        outer = {axis: side for axis, side in sizes.items() if axis not in _IN_A_FRAME}
        depth, inner = sizes.get("Z", 1), [axis for axis in sizes if axis in _IN_A_FRAME]

        def read(rows: slice, columns: slice) -> np.ndarray:
            places = ([wanted.get(axis, z) for axis in outer] for z in range(depth))
            frames = [
                file.read_frame(int(np.ravel_multi_index(at, list(outer.values()))) if at else 0) for at in places
            ]
            pixels = np.reshape(frames, (depth, *(sizes[axis] for axis in inner)))  # a copy, which outlives the file
            pixels = pixels[..., ::-1] if file.is_rgb else pixels  # from blue, green, red
            return as_stack(pixels, "Z" + "".join(inner))[:, rows, columns]

        channels = file.metadata.channels or []
        is_calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
        steps = [known * step / 1000 for known, step in zip(is_calibrated, file.voxel_size(), strict=True)]
        yield OpenImage(
            str(path),
            [Level(sizes["Y"], sizes["X"], read)],
            depth,
            sizes.get("C", 1) * sizes.get("S", 1),
            spacing=known_spacing(steps, depth),
            channel_names=() if file.is_rgb else tuple(one.channel.name for one in channels),
            has_stains=not file.is_rgb,
        )


def _loops(file: Any) -> dict[str, int]:
    return {axis: side for axis, side in file.sizes.items() if axis not in ("Z", *_IN_A_FRAME)}
