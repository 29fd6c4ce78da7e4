"""Takes one scan through a network: resized, in tiles, or at the scale of its objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kzoo.core.errors import InputError, KzooError
from kzoo.core.spec import ImageSpec
from kzoo.inference.familiarity import shows_something
from kzoo.inference.tiling import blend_tiles, padded
from kzoo.io import Intensity, Scan
from kzoo.io.field import Field
from kzoo.io.intensity import model_input, resize, zoomed_sides
from kzoo.tasks import task_of

BATCH_SIZE = 8
MAX_ZOOMED_PIXELS = 250_000_000  # the outputs take 20 bytes for each
LOGITS, GATES = slice(0, 1), slice(1, None)
_PREVIEW_SIDE = 64


@dataclass
class Prediction:
    """One scan's way through a network, and what is noted on that way.

    Attributes:
        run: A network's `run`.
        wanted: Which of its maps to keep: `LOGITS` or `GATES`.
        stride: How many pixels lie between two values of the tiled maps. It divides a tile's side.
        features: For each batch, the encoder's mean features of each slice or tile that is not blank.
        previews: For each batch of resized slices, small uint8 attention maps.
    """

    run: Callable[[np.ndarray], list[np.ndarray]]
    spec: ImageSpec
    wanted: slice
    stride: int = 1
    features: list[np.ndarray] = field(default_factory=list)
    previews: list[np.ndarray] = field(default_factory=list)

    def maps(self, scan: Scan, intensity: Intensity, diameter: float | None = None) -> np.ndarray:
        """The wanted maps as `(slices, height, width, channels)`: on the scan's grid, unless the task zooms."""
        if task_of(self.spec).numbers_objects:
            return self._zoomed(scan, intensity, diameter)
        if diameter is not None:
            raise InputError("A diameter is only for a model that counts touching objects")
        planes = scan.upright(scan.pixels)
        if self.spec.tiled:
            return scan.from_upright(joined([self._at_fixed_zoom(scan, plane, intensity) for plane in planes]))
        view = Field.of(scan, intensity, self.spec)
        batches = (planes[start : start + BATCH_SIZE] for start in range(0, len(planes), BATCH_SIZE))
        return scan.from_upright(joined([self._resized(batch, intensity, view) for batch in batches]))

    def _resized(self, planes: np.ndarray, intensity: Intensity, view: Field) -> np.ndarray:
        maps = self._run([model_input(view.cut(intensity.apply(plane)), self.spec) for plane in planes])
        if maps[GATES]:
            small = view.at_size(_PREVIEW_SIDE)
            self.previews.append(np.rint(255 * small.restored(at_size(maps[GATES], *small.sides))).astype(np.uint8))
        return view.restored(at_size(maps[self.wanted], *view.sides))

    def _at_fixed_zoom(self, scan: Scan, plane: np.ndarray, intensity: Intensity) -> np.ndarray:
        if self.spec.zoom == 1:
            return self._in_tiles(plane, intensity)[None]
        _check_zoomed_size(scan, self.spec.zoom)
        picture = resize(intensity.apply(plane), *zoomed_sides(plane, self.spec.zoom))
        return at_size([self._in_tiles(picture, Intensity.of_eight_bits(plane.shape[-1]))[None]], *plane.shape[:2])

    def _zoomed(self, scan: Scan, intensity: Intensity, diameter: float | None) -> np.ndarray:
        """Nothing is turned upright, since the way to an object's centre follows the stored axes."""
        pictures, as_it_is = intensity.apply(scan.pixels), Intensity.of_eight_bits(scan.pixels.shape[-1])
        busiest = max(pictures, key=lambda picture: picture[::4, ::4].std()) if scan.is_stack else pictures[0]
        zoom = task_of(self.spec).zoom(busiest, self._look, self.spec.size, diameter)
        height, width = (side + -side % self.stride for side in zoomed_sides(busiest, zoom))
        _check_zoomed_size(scan, zoom)
        return joined([self._in_tiles(resize(picture, height, width), as_it_is)[None] for picture in pictures])

    def _look(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The logits for some uint8 images, each no larger than a tile. They leave no trace in `features`."""
        size = self.spec.size
        logits = self.run(np.stack([model_input(padded(view, size), self.spec) for view in views]))[0]
        sides = (-(-np.array(view.shape[:2]) * logits.shape[1] // size) for view in views)
        return [one[:height, :width] for one, (height, width) in zip(logits, sides, strict=True)]

    def _in_tiles(self, plane: np.ndarray, intensity: Intensity) -> np.ndarray:
        spec = self.spec

        def predict(tiles: Sequence[np.ndarray]) -> np.ndarray:
            maps = self._run([model_input(intensity.apply(tile), spec) for tile in tiles])
            return at_size(maps[self.wanted], spec.size // self.stride, spec.size // self.stride)

        return blend_tiles(plane, predict, spec.size, task_of(spec).tile_overlap(spec.size), BATCH_SIZE, self.stride)

    def _run(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        batch = np.stack(images)
        outputs = self.run(batch)
        if not np.isfinite(outputs[0]).all():
            raise KzooError("The model returned NaN, so its weights are broken")
        if outputs[-1].ndim == 2:
            self.features.append(outputs.pop()[shows_something(batch)])
        return outputs


def _check_zoomed_size(scan: Scan, zoom: float) -> None:
    if np.prod(scan.grid) * zoom**2 > MAX_ZOOMED_PIXELS:
        raise InputError(
            f"{scan.name}: at {zoom:.2g} times its size, which suits its objects, it is past the limit of "
            f"{MAX_ZOOMED_PIXELS:,} pixels. Segment it in parts."
        )


def at_size(maps: list[np.ndarray], height: int, width: int) -> np.ndarray:
    """Batches of maps, resized and joined along their channels."""

    def resized(batch: np.ndarray) -> np.ndarray:
        if batch.shape[1:3] == (height, width):
            return batch
        return joined([resize(one, height, width)[None] for one in batch])

    return joined([resized(batch) for batch in maps], -1)


def joined(arrays: list[np.ndarray], axis: int = 0) -> np.ndarray:
    """Concatenates, without copying a lone array that may be the size of a slide."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
