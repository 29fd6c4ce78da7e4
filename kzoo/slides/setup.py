"""All that a worker needs to know about a slide's run, and how the slide is cut into tiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kzoo.core.spec import ImageSpec
from kzoo.engine.opening import PortableModel
from kzoo.io import Source
from kzoo.slides.slide import Window
from kzoo.slides.survey import Survey
from kzoo.tasks import task_of

TILE_SIDE = 3072  # in the level's pixels and in the network's, at most
OVERVIEW_SIDE = 1280


class Tile(NamedTuple):
    """One job: it reads its `window`, and answers for its `core`. The cores cover the slide once."""

    window: Window
    core: Window

    @property
    def name(self) -> str:
        """What its file is called."""
        return f"{self.core.top}_{self.core.left}.npz"


@dataclass(frozen=True)
class Setup:
    """One slide's run.

    Attributes:
        options: Those of `segment`, and `simplify`.
        region: A shapely geometry in full-resolution pixels from the corner, or None for the whole slide.
        folder: Where finished tiles are kept.
        sides: The height and the width of the level that is read.
        shrink: How many full-resolution pixels each of the level's spans, as `(x, y)`.
        spacing: Of the full resolution.
        channels: How many the file has.
    """

    source: Source
    model: PortableModel
    spec: ImageSpec
    options: Mapping[str, Any]
    region: Any
    folder: Path
    survey: Survey
    sides: tuple[int, int]
    shrink: tuple[float, float]
    spacing: tuple[float, ...] | None
    channels: int

    @property
    def overview_sides(self) -> tuple[int, int]:
        """The height and the width of the report's picture of the whole slide."""
        height, width = (max(round(side * min(OVERVIEW_SIDE / max(self.sides), 1)), 1) for side in self.sides)
        return height, width

    def in_full(self, points: np.ndarray) -> np.ndarray:
        """The level's `(x, y)` pixel centres in full-resolution pixels from the corner, as QuPath counts."""
        return (points + 0.5) * self.shrink

    def tiles(self) -> list[Tile]:
        """Neighbours share one row of the network's tiles, and so see the same outputs where their cores meet."""
        size, zoom = self.spec.size, self.survey.zoom
        length, step = round(size / zoom), round((size - task_of(self.spec).tile_overlap(size)) / zoom)
        stride = step * max(int(TILE_SIDE / max(zoom, 1)) // step, 1)
        rows, columns = (_spans(side, length, step, stride) for side in self.sides)
        return [
            Tile(*(Window(down[0], across[0], down[1], across[1]) for down, across in zip(*spans, strict=True)))
            for spans in product(rows, columns)
        ]


def _spans(side: int, length: int, step: int, stride: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Along one axis, each window and its core. A remainder of less than a step goes to the last one."""
    starts = range(0, max(side - length - step, 1), stride)
    windows = [*((start, start + stride + length) for start in starts[:-1]), (starts[-1], side)]
    seams = [0, *(start + length // 2 for start in starts[1:]), side]
    return list(zip(windows, pairwise(seams), strict=True))
