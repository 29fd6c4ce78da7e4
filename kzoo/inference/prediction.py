"""Takes one scan through a network: resized, in tiles, or at the scale of its objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from kzoo.core.errors import InputError, KzooError
from kzoo.core.resizing import resize, zoomed, zoomed_sides
from kzoo.core.spec import ImageSpec
from kzoo.inference.familiarity import shows_something
from kzoo.inference.tiling import blend_tiles, padded, snapped
from kzoo.io import Intensity, Scan
from kzoo.io.field import Field
from kzoo.io.intensity import model_input
from kzoo.tasks import task_of

BATCH_SIZE = 8
MAX_ZOOMED_PIXELS = 250_000_000  # the outputs take 20 bytes for each
LOGITS, GATES = slice(0, 1), slice(1, None)
_PREVIEW_SIDE = 64
_FLAT = 10  # grey levels within which a blank image stays


@dataclass
class Prediction:
    """One scan's way through a network, and what is noted on that way.

    Attributes:
        run: A network's `run`.
        wanted: Which of its maps to keep: `LOGITS` or `GATES`.
        stride: How many pixels lie between two values of the tiled maps. It divides a tile's side.
        skips_blanks: Whether blank tiles of one shade go through the network only once.
        features: For each batch, the encoder's mean features of each slice or tile that is not blank.
        previews: For each batch of resized slices, small uint8 attention maps.
    """

    run: Callable[[np.ndarray], list[np.ndarray]]
    spec: ImageSpec
    wanted: slice
    stride: int = 1
    skips_blanks: bool = False
    features: list[np.ndarray] = field(default_factory=list)
    previews: list[np.ndarray] = field(default_factory=list)

    def zoom_for(self, scan: Scan, intensity: Intensity, diameter: float | None = None) -> float:
        """The factor by which the scan is resized before it is tiled."""
        spec, task = self.spec, task_of(self.spec)
        if not task.numbers_objects and diameter is not None:
            raise InputError("A diameter is only for a model that counts touching objects")
        zoom = spec.zoom
        if task.numbers_objects:
            busiest = max(scan.pixels, key=lambda plane: plane[::4, ::4].std()) if scan.is_stack else scan.pixels[0]
            zoom = task.zoom(intensity.apply(busiest), self._look, spec.size, diameter)
        return snapped(zoom, spec.size, task.tile_overlap(spec.size))

    def maps(self, scan: Scan, intensity: Intensity, zoom: float) -> np.ndarray:
        """The wanted maps as `(slices, height, width, channels)`: on the scan's grid, except for instances."""
        is_instances = task_of(self.spec).numbers_objects
        if (is_instances or (self.spec.tiled and zoom != 1)) and np.prod(scan.grid) * zoom**2 > MAX_ZOOMED_PIXELS:
            raise InputError(
                f"{scan.name}: at {zoom:.2g} times its size, which suits its objects, it is past the limit of "
                f"{MAX_ZOOMED_PIXELS:,} pixels. Segment it in parts, or save it as a pyramidal OME-TIFF."
            )
        if is_instances:  # not turned upright, since the way to an object's centre follows the stored axes
            maps = joined([self._in_tiles(plane, intensity, zoom)[None] for plane in scan.pixels])
            self._look_closer(scan.pixels, intensity, zoom)
            return maps
        planes = scan.upright(scan.pixels)
        if self.spec.tiled:
            slices = (zoomed(self._in_tiles(plane, intensity, zoom), 1 / zoom, plane.shape[:2]) for plane in planes)
            return scan.from_upright(joined([one[None] for one in slices]))
        view = Field.of(scan, intensity, self.spec)
        batches = (planes[start : start + BATCH_SIZE] for start in range(0, len(planes), BATCH_SIZE))
        maps = joined([self._resized(batch, intensity, view) for batch in batches])
        if self.spec.blend_mm and scan.upright_depth:
            maps = _blended(maps, self.spec.blend_mm / scan.upright_depth)
        return scan.from_upright(maps)

    def _resized(self, planes: np.ndarray, intensity: Intensity, view: Field) -> np.ndarray:
        maps = self._run([model_input(view.cut(intensity.apply(plane)), self.spec) for plane in planes])
        if maps[GATES]:
            small = view.at_size(_PREVIEW_SIDE)
            self.previews.append(np.rint(255 * small.restored(at_size(maps[GATES], *small.sides))).astype(np.uint8))
        return view.restored(at_size(maps[self.wanted], *view.sides))

    def _look(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The logits for some uint8 images, each no larger than a tile. They leave no trace in `features`."""
        size = self.spec.size
        logits = self.run(np.stack([model_input(padded(view, size), self.spec) for view in views]))[0]
        sides = (-(-np.array(view.shape[:2]) * logits.shape[1] // size) for view in views)
        return [one[:height, :width] for one, (height, width) in zip(logits, sides, strict=True)]

    def _look_closer(self, planes: np.ndarray, intensity: Intensity, zoom: float) -> None:
        """Takes the features again if the image was shrunk to a corner of one tile, this time filling that tile.

        From so far, a head or an embryo passes for one nucleus.
        """
        size = self.spec.size
        filling = min(1, size / max(planes.shape[1:3]))
        if zoom < filling / 2:
            views = (zoomed(intensity.apply(plane), filling) for plane in planes[:: -(-len(planes) // BATCH_SIZE)])
            self.features.clear()
            self._run([model_input(padded(view, size), self.spec) for view in views])

    def _in_tiles(self, plane: np.ndarray, intensity: Intensity, zoom: float) -> np.ndarray:
        spec, side = self.spec, self.spec.size // self.stride
        if zoom != 1 or self.stride > 1:
            sides = [side + -side % self.stride for side in zoomed_sides(plane, zoom)]
            plane, intensity = zoomed(intensity.apply(plane), zoom, sides), Intensity.of_eight_bits(plane.shape[-1])
        blanks: dict[object, np.ndarray] = {}

        def predict(tiles: Sequence[np.ndarray]) -> list[np.ndarray]:
            images = [model_input(intensity.apply(tile), spec) for tile in tiles]
            # Tiles of one flat shade share one answer. Every other tile goes by its own index.
            keys = [(self.skips_blanks and flat_shade(image)) or index for index, image in enumerate(images)]
            new = {key: image for key, image in zip(keys, images, strict=True) if key not in blanks}
            found = (
                dict(zip(new, at_size(self._run([*new.values()])[self.wanted], side, side), strict=True)) if new else {}
            )
            blanks.update({key: maps.copy() for key, maps in found.items() if isinstance(key, tuple)})
            return [blanks[key] if isinstance(key, tuple) else found[key] for key in keys]

        return blend_tiles(plane, predict, spec.size, task_of(spec).tile_overlap(spec.size), BATCH_SIZE, self.stride)

    def _run(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        batch = np.stack(images)
        outputs = self.run(batch)
        if not np.isfinite(outputs[0]).all():
            raise KzooError("The model returned NaN, so its weights are broken")
        if outputs[-1].ndim == 2:
            self.features.append(outputs.pop()[shows_something(batch)])
        return outputs


def _blended(maps: np.ndarray, sigma: float) -> np.ndarray:
    """Smooths along the slices, by a Gaussian of so many of them."""
    weights = cv2.getGaussianKernel(2 * min(int(3 * sigma) + 1, len(maps)) + 1, sigma, cv2.CV_32F)
    flat = cv2.sepFilter2D(
        maps.reshape(len(maps), -1), -1, np.ones(1, np.float32), weights, borderType=cv2.BORDER_REPLICATE
    )
    return flat.reshape(maps.shape)


def flat_shade(image: np.ndarray, blur: int = 4) -> tuple[int, ...] | None:
    """The rounded colour of a uint8 image that shows nothing, such as empty glass, or else None."""
    small = resize(image, *zoomed_sides(image, 1 / blur))
    ends = np.array([cv2.minMaxLoc(small[..., channel])[:2] for channel in range(small.shape[-1])])
    return tuple((ends.mean(1) // _FLAT).astype(int).tolist()) if np.ptp(ends, axis=1).max() < _FLAT else None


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
