"""One scene at one time, opened but not yet read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kzoo.io.scan import Scan, check_size


class Level(NamedTuple):
    """One resolution. `read` takes slices of rows and of columns, and gives `(slices, height, width, channels)`."""

    height: int
    width: int
    read: Callable[[slice, slice], np.ndarray]


@dataclass(frozen=True)
class OpenImage:
    """An image or a volume. Its `Scan` attributes are as there.

    Attributes:
        levels: From the finest to the coarsest.
        block: The side of the pieces in which it is stored, if it can be read by window.
    """

    name: str
    levels: Sequence[Level]
    depth: int
    channels: int
    block: int | None = None
    spacing: tuple[float, ...] | None = None
    channel_names: tuple[str, ...] = ()
    has_stains: bool = False
    lossy: bool = False

    def scan(self, pixels: np.ndarray | None = None) -> Scan:
        """The whole image, or some `pixels` that were read from it, with what the file says of them."""
        if pixels is None:
            check_size(self.name, (self.depth, *self.levels[0][:2]), self.channels)
            pixels = self.levels[0].read(slice(0, self.levels[0].height), slice(0, self.levels[0].width))
        about: Any = {"has_stains": self.has_stains, "channel_names": self.channel_names, "lossy": self.lossy}
        return Scan(pixels, self.name, spacing=self.spacing, **about)


def level_of(array: Any, axes: str, fixed: Mapping[str, int]) -> Level:
    """A level from an array that can be indexed. Axes other than Z, Y, X, C and S take their `fixed` index, or 0."""
    return Level(array.shape[axes.index("Y")], array.shape[axes.index("X")], partial(_window, array, axes, fixed))


def _window(array: Any, axes: str, fixed: Mapping[str, int], rows: slice, columns: slice) -> np.ndarray:
    wanted = {"Z": slice(None), "Y": rows, "X": columns, "C": slice(None), "S": slice(None)}
    pixels = np.asarray(array[tuple(wanted.get(axis, fixed.get(axis, 0)) for axis in axes)])
    return as_stack(pixels, "".join(axis for axis in axes if axis in wanted))


def as_stack(pixels: np.ndarray, axes: str) -> np.ndarray:
    """Pixels with some of the axes Z, Y, X, C and S, in any order, as `(slices, height, width, channels)`."""
    ordered = pixels.transpose([axes.index(axis) for axis in "ZYXCS" if axis in axes])
    ordered = ordered if "Z" in axes else ordered[None]
    return ordered.reshape(*ordered.shape[:3], -1)


def numbered_parts(counts: Mapping[str, int], prefix: str = "") -> dict[tuple[int, ...], str]:
    """Each combination of indices, with a label such as `scene2_t10` that counts from 1 and names only what varies."""
    parts = {}
    for indices in product(*map(range, counts.values())):
        words = [
            f"{name}{index + 1}" for (name, count), index in zip(counts.items(), indices, strict=True) if count > 1
        ]
        parts[indices] = "_".join(filter(None, [prefix, *words]))
    return parts


def known_spacing(steps: Sequence[float | None], depth: int) -> tuple[float, ...] | None:
    """A scan's spacing from the millimetres along x, y and z, each of which may be unknown."""
    x, y, z = (abs(float(step or 0)) for step in steps)
    return None if not (x and y) else (x, y, z) if z and depth > 1 else (x, y)
