"""What turns a network into a segmenter, whether Keras or the compiled engine runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from kzoo.data.seen import Seen
from kzoo.errors import KzooError
from kzoo.inference.result import Segmentation
from kzoo.inference.tiling import blend_tiles
from kzoo.io import Intensity, Scan, read_scan
from kzoo.io.intensity import model_input, resize
from kzoo.io.sources import Channels
from kzoo.spec import ImageSpec

BATCH_SIZE = 8
_PREVIEW_SIDE = 64


class Network(ABC):
    """Outlines images of any size and format. Subclasses say how one batch is run."""

    @property
    @abstractmethod
    def spec(self) -> ImageSpec:
        """How images are prepared."""

    @property
    @abstractmethod
    def gate_names(self) -> list[str]:
        """The names of the attention maps."""

    @abstractmethod
    def seen(self) -> Seen:
        """The cases that the weights were trained on."""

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

        Example:
            >>> model.segment("patient.nii.gz", largest=True).save("tumour.nii.gz")
        """
        scan = read_scan(image, self.spec, channels).with_spacing(spacing)
        intensity = Intensity.of(scan, self.spec.scaling)
        logits, previews = self._predict(scan, intensity, tiled, slice(0, 1))
        result = Segmentation(scan, intensity, self.spec.classes, logits, previews)
        return result.cleaned(largest=largest, min_area=min_area, fill_holes=fill_holes)

    def attention_maps(
        self, image: Any, *, channels: Channels | None = None, tiled: bool | None = None
    ) -> dict[str, np.ndarray]:
        """Each gate's map in 0..1, shaped like the mask, from the coarsest gate to the finest."""
        scan = read_scan(image, self.spec, channels)
        if not self.gate_names:
            return {}
        maps, _ = self._predict(scan, Intensity.of(scan, self.spec.scaling), tiled, slice(1, None))
        return {name: scan.as_stored(maps[..., index]).clip(0, 1) for index, name in enumerate(self.gate_names)}

    def _predict(
        self, scan: Scan, intensity: Intensity, tiled: bool | None, wanted: slice
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The `wanted` outputs on the scan's grid and, unless tiled, small attention maps of its upright slices."""
        spec = self.spec if tiled is None else self.spec.replace(tiled=tiled)
        planes, previews = scan.upright(scan.pixels), []

        def predict(parts: Sequence[np.ndarray]) -> np.ndarray:
            outputs = self.run(np.stack([model_input(part, intensity, spec) for part in parts]))
            if not np.isfinite(outputs[0]).all():
                raise KzooError(f"{scan.name}: the model returned NaN, so its weights are broken")
            if self.gate_names and not spec.tiled:
                previews.append(np.rint(255 * _at_size(outputs[1:], _PREVIEW_SIDE, _PREVIEW_SIDE)).astype(np.uint8))
            return _at_size(outputs[wanted], *parts[0].shape[:2])

        if spec.tiled:
            batches = [blend_tiles(plane, predict, spec.size, spec.size // 4, BATCH_SIZE)[None] for plane in planes]
        else:
            batches = [predict(list(planes[start : start + BATCH_SIZE])) for start in range(0, len(planes), BATCH_SIZE)]
        return scan.from_upright(_joined(batches, 0)), _joined(previews, 0) if previews else None


def _at_size(outputs: list[np.ndarray], height: int, width: int) -> np.ndarray:
    return _joined([_joined([resize(one, height, width)[None] for one in batch], 0) for batch in outputs], -1)


def _joined(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    """Concatenates, without copying a lone array that may be the size of a slide."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
