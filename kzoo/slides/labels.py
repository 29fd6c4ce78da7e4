"""A slide's label image: a pyramidal OME-Zarr 0.4, which napari, Fiji and QuPath's Bio-Formats can read."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from kzoo.core.spreading import spread
from kzoo.slides.parts import read_part
from kzoo.slides.setup import Setup, Tile
from kzoo.slides.slide import Window

_CHUNK, _LEVELS_AT_ONCE = 512, 2
_BLOCK = _CHUNK << _LEVELS_AT_ONCE  # so a job's share of each smaller level is whole chunks
_COMPRESSOR = {"id": "blosc", "cname": "lz4", "clevel": 3, "shuffle": 0}


class Numbered(NamedTuple):
    """A finished tile, with the slide's number before its first object and the number of each of its fragments."""

    tile: Tile
    before: int
    objects: int
    fragments: np.ndarray


def write_labels(path: Path, setup: Setup, tiles: Sequence[Numbered], client: Any, threads: int) -> None:
    """Paints the tiles' objects block by block. Each smaller level takes every second pixel."""
    shapes = [setup.sides]
    while max(shapes[-1]) > 2 * _CHUNK:
        shapes.append((-(-shapes[-1][0] // 2), -(-shapes[-1][1] // 2)))
    group = zarr.create_group(path, zarr_format=2, attributes=_attributes(setup, len(shapes)))
    for level, shape in enumerate(shapes):
        options: Any = {"compressors": _COMPRESSOR, "chunk_key_encoding": {"name": "v2", "separator": "/"}}
        group.create_array(str(level), shape=shape, dtype="uint32", chunks=(_CHUNK, _CHUNK), fill_value=0, **options)

    blocks: dict[Window, list[Numbered]] = {}
    whole = Window(0, 0, *setup.sides)
    for one in (one for one in tiles if one.objects or one.fragments.any()):
        for part in one.tile.window.blocks(_BLOCK):
            blocks.setdefault(_block_round(part, whole), []).append(one)
    list(spread(partial(_paint, path, setup.folder), list(blocks.items()), client, threads))
    painted = set(blocks)
    for level in range(_LEVELS_AT_ONCE, len(shapes) - 1, _LEVELS_AT_ONCE):
        smaller = (Window(*(end >> _LEVELS_AT_ONCE for end in block)) for block in painted)
        painted = {_block_round(block, Window(0, 0, *shapes[level])) for block in smaller}
        list(spread(partial(_shrink, path, level), sorted(painted), client, threads))


def read_labels(path: Path, window: Window) -> np.ndarray:
    """A window of the finest level."""
    return np.asarray(zarr.open_array(path / "0", mode="r", zarr_format=2)[window.slices])


def _block_round(part: Window, whole: Window) -> Window:
    top, left = (end - end % _BLOCK for end in part[:2])
    return Window(top, left, min(top + _BLOCK, whole.bottom), min(left + _BLOCK, whole.right))


def _paint(path: Path, folder: Path, job: tuple[Window, list[Numbered]]) -> None:
    block, tiles = job
    labels = np.zeros(block.sides, np.uint32)
    for one in tiles:
        (runs,) = read_part(folder / one.tile.name, "runs")
        runs[:, 2:] = runs[:, 2:].clip(block.left, block.right)
        owners, rows, starts, stops = runs[(runs[:, 1] >= block.top) & (runs[:, 1] < block.bottom)].T
        numbers = np.concatenate([one.before + np.arange(one.objects + 1), one.fragments]).astype(np.uint32)
        lengths, firsts = stops - starts, (rows - block.top) * block.sides[1] + starts - block.left
        pixels = np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
        labels.ravel()[pixels] = np.repeat(numbers[owners], lengths)
    _store(path, labels, block, 0, range(_LEVELS_AT_ONCE + 1))


def _shrink(path: Path, level: int, block: Window) -> None:
    labels = np.asarray(zarr.open_array(path / str(level), mode="r", zarr_format=2)[block.slices])
    _store(path, labels, block, level, range(1, _LEVELS_AT_ONCE + 1))


def _store(path: Path, labels: np.ndarray, block: Window, level: int, halvings: range) -> None:
    for times in halvings:
        if (folder := path / str(level + times)).is_dir():
            small, top, left = labels[:: 2**times, :: 2**times], block.top >> times, block.left >> times
            zarr.open_array(folder, mode="r+", zarr_format=2)[top : top + len(small), left : left + small.shape[1]] = (
                small
            )


def _attributes(setup: Setup, levels: int) -> dict[str, Any]:
    steps = np.multiply(setup.shrink, np.multiply(setup.spacing[:2], 1000) if setup.spacing else 1)[::-1]
    unit = {"unit": "micrometer"} if setup.spacing else {}
    datasets = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": (steps * 2**level).tolist()}]}
        for level in range(levels)
    ]
    axes = [{"name": name, "type": "space"} | unit for name in "yx"]
    pyramid = {"version": "0.4", "name": "objects", "axes": axes, "datasets": datasets, "type": "nearest"}
    return {"multiscales": [pyramid], "image-label": {"version": "0.4"}}
