"""What turns a network into a segmenter, whether Keras or the compiled engine runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kzoo.core.errors import InputError, KzooError
from kzoo.core.spec import ImageSpec
from kzoo.data.training_cases import TrainingCases
from kzoo.inference.result import Segmentation
from kzoo.inference.tiling import blend_tiles
from kzoo.io import Intensity, Scan, read_scan
from kzoo.io.intensity import model_input, resize
from kzoo.io.sources import Channels
from kzoo.objects.measuring import unit_of
from kzoo.tasks import task_of

BATCH_SIZE = 8
MAX_ZOOMED_PIXELS = 250_000_000  # the outputs take 20 bytes for each
_PREVIEW_SIDE = 64


class Network(ABC):
    """Outlines images of any size and format. Subclasses say how one batch is run."""

    @property
    @abstractmethod
    def spec(self) -> ImageSpec:
        """How images are prepared."""

    @property
    def gate_names(self) -> list[str]:
        """The names of the attention maps."""
        return []

    def training_cases(self) -> TrainingCases:
        """The cases that the weights are known to have been trained on."""
        return TrainingCases()

    @abstractmethod
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        """The logits and then each attention map, for up to `BATCH_SIZE` uint8 images of the spec's size."""

    def segment(
        self,
        image: Any,
        *,
        spacing: float | Sequence[float] | None = None,
        channels: Channels | None = None,
        tiled: bool | None = None,
        largest: bool = False,
        min_area: float = 0,
        fill_holes: bool = False,
        diameter: float | None = None,
        unit: str | None = None,
    ) -> Segmentation:
        """Outlines an image or a volume, at its own resolution.

        Args:
            image: A path or an array; see `kzoo.io.read_scan`.
            spacing: Millimetres between pixels as one number, `(x, y)` or `(x, y, z)`, in place of the file's.
            channels: For the model's channels by name, which of the file's to take, counted from 0.
            tiled: Whether to work at native resolution in tiles. Defaults to how the model was trained.
            largest: Keep only each class's largest object; in a volume, its largest 3D component.
            min_area: Drop objects of fewer square pixels than this, slice by slice.
            fill_holes: Fill the holes in objects, slice by slice.
            diameter: For a model that counts objects, their typical width in pixels. By default it is estimated.
            unit: `"mm"`, `"um"` or `"px"`, for the measurements. Defaults to the preset's.

        Example:
            >>> model.segment("patient.nii.gz", largest=True).save("tumour.nii.gz")
        """
        scan = read_scan(image, self.spec, channels).with_spacing(spacing)
        intensity = Intensity.of(scan, self.spec)
        task, unit = task_of(self.spec), unit_of(scan.spacing, unit or self.spec.unit)
        joined, previews = self._predict(scan, intensity, tiled, slice(0, 1), diameter)
        outputs = task.named(joined)
        objects = task.decode(outputs, self.spec.classes, scan.is_volume, scan.grid)
        return Segmentation(
            scan, intensity, task, outputs, objects.cleaned(largest, min_area, fill_holes), previews, unit
        )

    def attention_maps(
        self, image: Any, *, channels: Channels | None = None, tiled: bool | None = None
    ) -> dict[str, np.ndarray]:
        """Each gate's map in 0..1, shaped like the mask, from the coarsest gate to the finest."""
        scan = read_scan(image, self.spec, channels)
        if not self.gate_names:
            return {}
        maps, _ = self._predict(scan, Intensity.of(scan, self.spec), tiled, slice(1, None))
        maps = _at_size([maps], *scan.grid[1:])
        return {name: scan.as_stored(maps[..., index]).clip(0, 1) for index, name in enumerate(self.gate_names)}

    def _predict(
        self, scan: Scan, intensity: Intensity, tiled: bool | None, wanted: slice, diameter: float | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The `wanted` outputs and, unless tiled, small attention maps of the upright slices.

        The outputs are on the scan's grid, unless the task zooms.
        """
        if task_of(self.spec).numbers_objects:
            if tiled is False:
                raise InputError("This model resizes each image to suit its objects. Use --diameter, not --resized.")
            return self._predict_zoomed(scan, intensity, wanted, diameter), None
        if diameter is not None:
            raise InputError("A diameter is only for a model that counts touching objects")
        spec = self.spec if tiled is None else self.spec.replace(tiled=tiled)
        planes, previews = scan.upright(scan.pixels), []
        if spec.tiled:
            return scan.from_upright(
                _joined([self._in_tiles(plane, intensity, wanted)[None] for plane in planes], 0)
            ), None
        batches = []
        for start in range(0, len(planes), BATCH_SIZE):
            outputs = self._run_checked(
                [model_input(plane, intensity, spec) for plane in planes[start : start + BATCH_SIZE]]
            )
            batches.append(_at_size(outputs[wanted], *planes.shape[1:3]))
            if self.gate_names:
                previews.append(np.rint(255 * _at_size(outputs[1:], _PREVIEW_SIDE, _PREVIEW_SIDE)).astype(np.uint8))
        return scan.from_upright(_joined(batches, 0)), _joined(previews, 0) if previews else None

    def _predict_zoomed(self, scan: Scan, intensity: Intensity, wanted: slice, diameter: float | None) -> np.ndarray:
        """The outputs at the task's own scale. Nothing is turned upright, since offsets follow the stored axes."""
        pictures, as_it_is = intensity.apply(scan.pixels), Intensity.of_eight_bits(scan.pixels.shape[-1])
        busiest = max(pictures, key=lambda picture: picture[::4, ::4].std()) if scan.is_stack else pictures[0]
        look = partial(self._in_tiles, intensity=as_it_is, wanted=slice(0, 1))
        zoom = task_of(self.spec).zoom(busiest, look, self.spec.size, diameter)
        height, width = (max(round(side * zoom), 1) for side in scan.grid[1:])
        if len(pictures) * height * width > MAX_ZOOMED_PIXELS:
            raise InputError(
                f"{scan.name}: at {zoom:.2g} times its size, which suits its objects, it is past the limit of "
                f"{MAX_ZOOMED_PIXELS:,} pixels. Segment it in parts."
            )
        return _joined([self._in_tiles(resize(one, height, width), as_it_is, wanted)[None] for one in pictures], 0)

    def _in_tiles(self, plane: np.ndarray, intensity: Intensity, wanted: slice) -> np.ndarray:
        spec = self.spec if self.spec.tiled else self.spec.replace(tiled=True)

        def predict(tiles: Sequence[np.ndarray]) -> np.ndarray:
            outputs = self._run_checked([model_input(tile, intensity, spec) for tile in tiles])
            return _at_size(outputs[wanted], spec.size, spec.size)

        return blend_tiles(plane, predict, spec.size, task_of(spec).tile_overlap(spec.size), BATCH_SIZE)

    def _run_checked(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        outputs = self.run(np.stack(images))
        if not np.isfinite(outputs[0]).all():
            raise KzooError("The model returned NaN, so its weights are broken")
        return outputs


def _at_size(outputs: list[np.ndarray], height: int, width: int) -> np.ndarray:
    def resized(batch: np.ndarray) -> np.ndarray:
        if batch.shape[1:3] == (height, width):
            return batch
        return _joined([resize(one, height, width)[None] for one in batch], 0)

    return _joined([resized(batch) for batch in outputs], -1)


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    """Concatenates, without copying a lone array that may be the size of a slide."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
