"""A slide in the report: its overview, where its objects are dense, and a few fields at full size."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from kzoo.core.resizing import resize
from kzoo.inference import Outlined
from kzoo.objects import Objects
from kzoo.report.views import View, picture_view, slice_views
from kzoo.slides.labels import read_labels
from kzoo.slides.lines import unit_and_steps
from kzoo.slides.parts import read_part
from kzoo.slides.setup import Setup, Tile
from kzoo.slides.slide import Window, open_slide, read_window
from kzoo.slides.tile import scan_of

_CELL = 10  # pixels of the overview in which objects are counted together
_FIELD = 640
_FIELD_RANKS = (1.0, 0.85, 0.6, 0.3)  # among the places that have objects, from the densest down
_UNREAD = 128


class Overview:
    """The whole slide in small, and how many objects each of its cells holds."""

    def __init__(self, setup: Setup, tiles: Sequence[Tile], more_centres: np.ndarray) -> None:
        self._setup, sides = setup, setup.overview_sides
        self.picture = np.full((*sides, 3), _UNREAD, np.uint8)
        self.counts = np.zeros([-(-side // _CELL) for side in sides], int)
        self._examples = np.zeros((*self.counts.shape, 2))  # one object's place in each cell
        self._count(more_centres)
        for tile in tiles:
            picture, centres = read_part(setup.folder / tile.name, "picture", "centres")
            if picture.size:
                self.picture[tile.core.on_grid(setup.sides, sides).slices] = picture
            self._count(centres)

    def _count(self, centres: np.ndarray) -> None:
        places = centres[:, ::-1] * self.counts.shape / self._setup.sides
        cells = tuple(places.clip(0, np.subtract(self.counts.shape, 1)).astype(int).T)
        np.add.at(self.counts, cells, 1)
        self._examples[cells] = centres[:, ::-1]

    def with_density(self) -> np.ndarray:
        """The picture, tinted from dark blue to yellow where there are objects."""
        shares = resize((self.counts / self._most).clip(0, 1).astype(np.float32)[..., None], *self.picture.shape[:2])
        colours = cv2.applyColorMap((255 * shares).astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
        weights = 0.8 * resize((self.counts > 0).astype(np.float32)[..., None], *self.picture.shape[:2])
        return (self.picture * (1 - weights) + colours * weights).astype(np.uint8)

    @property
    def _most(self) -> float:
        return float(np.quantile(self.counts[self.counts > 0], 0.99)) if self.counts.any() else 1.0

    def views(self, labels: Path) -> list[View]:
        """The overview, the density and the fields, whose objects come from the finished label image."""
        unit, _, steps = unit_and_steps(self._setup)
        cell = np.prod(np.divide(self._setup.sides, self.counts.shape)) * steps.prod()
        per, area = {"px": ("million pixels", 1e6), "µm": ("mm²", 1e6), "mm": ("mm²", 1)}[unit]
        key = f"Density of objects, from few in dark blue to {self._most * area / cell:,.0f} per {per} in yellow"
        views = [picture_view(self.picture, "The whole slide"), picture_view(self.with_density(), key)]
        fields = [view | {"area": 0} for window in self._fields() for view in self._field(window, labels)]
        return [views[0] | {"area": 1}, views[1], *fields]

    def _fields(self) -> list[Window]:
        order = np.argsort(self.counts, axis=None)[np.count_nonzero(self.counts == 0) :]
        sides, windows = np.minimum(_FIELD, self._setup.sides), list[Window]()
        for rank in _FIELD_RANKS if len(order) else ():
            middle = self._examples.reshape(-1, 2)[order[round(rank * (len(order) - 1))]]
            corner = np.clip(middle - sides / 2, 0, self._setup.sides - sides).astype(int)
            windows.append(Window(*corner.tolist(), *(corner + sides).tolist()))
        return list(dict.fromkeys(windows))

    def _field(self, window: Window, labels: Path) -> list[View]:
        setup = self._setup
        with open_slide(setup.source) as image:
            pixels, _ = read_window(image.levels[setup.survey.level], window, image.block or _FIELD)
            if pixels is None:
                return []
            scan = scan_of(setup, image, pixels)
        objects = Objects.from_instances(
            read_labels(labels, window).astype(np.int32)[None], ", ".join(setup.spec.classes)
        )
        result = Outlined(scan, setup.survey.intensity, objects, unit_and_steps(setup)[0])
        x, y = np.multiply(window[1::-1], setup.shrink)
        return [
            view | {"name": f"The field at x = {x:,.0f}, y = {y:,.0f}"}
            for view in slice_views(result, rows=result.measure())
        ]
