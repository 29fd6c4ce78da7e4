"""CZI, through czifile."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from czifile import CziDirectoryEntryDV, CziFile, CziImage

from kzoo.io.instruments.image import Level, OpenImage, known_spacing, numbered_parts

_AXES = {"T": "t", "R": "rotation", "I": "illumination", "H": "phase", "V": "view", "B": "block"}
_BLOCK = 1024


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each scene at each time."""
    found: dict[tuple[int, ...], str] = {}
    with CziFile(path, squeeze=False) as file:
        for index, scene in enumerate(file.scenes.values()):
            counts = {name: len(_range(scene, axis)) for axis, name in _AXES.items()}
            prefix = f"scene{index + 1}" if len(file.scenes) > 1 else ""
            found |= {(index, *indices): label for indices, label in numbered_parts(counts, prefix).items()}
    return found


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """A mosaic's tiles are put where the file places them."""
    with CziFile(path, squeeze=False) as file:
        scene = file.scenes[list(file.scenes)[part[0]]]
        left, top, width, height = scene.bbox
        fixed = {axis: _range(scene, axis)[index] for axis, index in zip(_AXES, part[1:], strict=True)}
        depths, channels, levels = _range(scene, "Z"), _range(scene, "C"), _levels(file, scene)
        samples = min(scene.sizes["S"], 3)  # without alpha
        # What was not scanned would otherwise be a black object on a bright slide.
        unscanned = 0 if samples == 1 else np.iinfo(scene.dtype).max if scene.dtype.kind == "u" else 1

        @cache
        def plane(shrink: int, z: int, c: int) -> CziImage:
            wanted: dict[str, Any] = fixed | {"Z": z, "C": c}
            return levels[shrink](**{axis: index for axis, index in wanted.items() if axis in scene.dims})

        def read(shrink: int, rows: slice, columns: slice) -> np.ndarray:
            sides = rows.stop - rows.start, columns.stop - columns.start
            corner = round(top / shrink) + rows.start, round(left / shrink) + columns.start
            roi = shrink * corner[1], shrink * corner[0], shrink * sides[1], shrink * sides[0]
            pixels = np.full((len(depths), *sides, len(channels), samples), unscanned, scene.dtype)
            for z, c in np.ndindex(len(depths), len(channels)):
                try:
                    window = plane(shrink, depths[z], channels[c])(roi=roi)
                except ValueError:  # no tile lies there
                    continue
                if shrink == 1:
                    pixels[z, :, :, c] = _pixels_of(window, unscanned)
                else:
                    for tile in window.directory_entries:
                        image = tile.asimage(file, pixeltype=scene.pixeltype, squeeze=False)
                        _paste(_pixels_of(image, unscanned), pixels[z, :, :, c], *(_place(tile, shrink) - corner))
            return pixels.reshape(len(depths), *sides, -1)

        root = ElementTree.fromstring(file.metadata() or "<none/>")
        metres = [root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XYZ"]
        names = [one.get("Name", "") for one in root.iterfind(".//Image/Dimensions/Channels/Channel")]
        yield OpenImage(
            str(path),
            [Level(height // shrink, width // shrink, partial(read, shrink)) for shrink in levels],
            len(depths),
            len(channels) * samples,
            _BLOCK,
            known_spacing([1e3 * float(step or 0) for step in metres], len(depths)),
            tuple(names) if len(names) == len(channels) and samples == 1 else (),
            has_stains=samples == 1,
        )


def _levels(file: CziFile, scene: CziImage) -> dict[int, CziImage]:
    """The scene and its stored pyramid, by how much each is shrunk.

    Sizes at the edges are rounded, so czifile can make a level of a corner tile alone. Here it joins its own.
    """
    tiles = [tile for level in scene.levels[1:] for tile in level.directory_entries]
    shrinks = {int(max(tile.scale)) for tile in tiles if max(tile.scale).is_integer()}
    grouped = defaultdict(list)
    for tile in tiles if shrinks else ():
        grouped[min(shrinks, key=lambda shrink: abs(shrink - max(tile.scale)))].append(tile)
    # A level with only a few of its tiles would make the slide look blank.
    least_area = _area(scene.directory_entries) / 2
    whole = [shrink for shrink in sorted(grouped) if _area(grouped[shrink]) > least_area]
    return {1: scene} | {shrink: CziImage(file, tuple(grouped[shrink]), squeeze=False) for shrink in whole}


def _area(tiles: Iterable[CziDirectoryEntryDV]) -> int:
    """In pixels of the full resolution."""
    return sum(tile.shape[tile.dims.index("Y")] * tile.shape[tile.dims.index("X")] for tile in tiles)


def _pixels_of(plane: CziImage, unscanned: float) -> np.ndarray:
    """`(height, width, samples)`, without alpha."""
    # With more workers, chance would decide which of two overlapping tiles is on top.
    pixels = plane.asarray(fillvalue=unscanned, maxworkers=1)
    return pixels.reshape([plane.sizes[axis] for axis in "YXS"])[..., :3]


def _place(tile: CziDirectoryEntryDV, shrink: int) -> np.ndarray:
    """A shrunk tile's top and left in its level. czifile would misplace one whose size was rounded."""
    return np.rint([tile.start[tile.dims.index(axis)] / shrink for axis in "YX"]).astype(int)


def _paste(tile: np.ndarray, canvas: np.ndarray, top: int, left: int) -> None:
    tile = tile[max(-top, 0) :, max(-left, 0) :]
    target = canvas[max(top, 0) :, max(left, 0) :][: tile.shape[0], : tile.shape[1]]
    target[:] = tile[: target.shape[0], : target.shape[1]]


def _range(scene: CziImage, axis: str) -> range:
    first = dict(zip(scene.dims, scene.start, strict=True)).get(axis, 0)
    return range(first, first + scene.sizes.get(axis, 1))
