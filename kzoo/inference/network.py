"""What turns a network into a segmenter, whether Keras or the compiled engine runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.spec import RGB, FeatureSummary, ImageSpec
from kzoo.data.training_cases import TrainingCases
from kzoo.inference.familiarity import novelty_of
from kzoo.inference.prediction import GATES, LOGITS, Prediction, at_size, joined
from kzoo.inference.result import Segmentation
from kzoo.io import Intensity, Scan, read_scan
from kzoo.io.sources import Channels
from kzoo.objects.measuring import unit_of
from kzoo.tasks import task_of


class Network(ABC):
    """Outlines images of any size and format. Subclasses say how one batch is run."""

    @property
    @abstractmethod
    def spec(self) -> ImageSpec:
        """How images are prepared."""

    @property
    def stride(self) -> int:
        """How many pixels lie between two of the logits that `run` returns."""
        return 1

    @property
    def gate_names(self) -> list[str]:
        """The names of the attention maps."""
        return []

    @property
    def feature_summary(self) -> FeatureSummary | None:
        """What tells an unfamiliar input, if the weights have that."""
        return None

    def training_cases(self) -> TrainingCases:
        """The cases that the weights are known to have been trained on."""
        return TrainingCases()

    @abstractmethod
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        """The logits and then each attention map, for up to `BATCH_SIZE` uint8 images of the spec's size.

        A network with an encoder adds its mean features last, as `(batch, features)`.
        """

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
            channels: For the model's channels by name, which of the file's to take: by name, or counted from 0.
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
        unit_of(None, unit or "px")  # refused before the work
        prediction = self.prediction(tiled)
        result = self.segment_scan(scan, intensity, prediction, prediction.zoom_for(scan, intensity, diameter), unit)
        return result.cleaned(largest=largest, min_area=min_area, fill_holes=fill_holes)

    def segment_scan(
        self, scan: Scan, intensity: Intensity, prediction: Prediction, zoom: float, unit: str | None = None
    ) -> Segmentation:
        """What `segment` does once it has chosen the intensity and the zoom. A slide's windows all share those."""
        task, unit = task_of(self.spec, prediction.stride, zoom), unit_of(scan.spacing, unit or self.spec.unit)
        outputs = task.named(prediction.maps(scan, intensity, zoom))
        previews = joined(prediction.previews) if prediction.previews else None
        summary = self.feature_summary
        novelty = novelty_of(summary, joined(prediction.features)) if summary and prediction.features else None
        objects = task.decode(outputs, self.spec.classes, scan.is_volume, scan.grid)
        names = () if self.spec.channels == RGB else self.spec.channels
        about: Any = {"task": task, "outputs": outputs, "novelty": novelty, "of_slices": self.spec.volumetric}
        return Segmentation(scan, intensity, objects, unit, previews, tuple(self.gate_names), names, **about)

    def attention_maps(
        self, image: Any, *, channels: Channels | None = None, tiled: bool | None = None
    ) -> dict[str, np.ndarray]:
        """Each gate's map in 0..1, shaped like the mask, from the coarsest gate to the finest."""
        scan = read_scan(image, self.spec, channels)
        if not self.gate_names:
            return {}
        prediction, intensity = self.prediction(tiled, GATES), Intensity.of(scan, self.spec)
        maps = at_size([prediction.maps(scan, intensity, prediction.zoom_for(scan, intensity))], *scan.grid[1:])
        return {name: scan.as_stored(maps[..., index]).clip(0, 1) for index, name in enumerate(self.gate_names)}

    def prediction(self, tiled: bool | None = None, wanted: slice = LOGITS) -> Prediction:
        """A new way through this network, for one scan."""
        if tiled is False and task_of(self.spec).numbers_objects:
            raise InputError("This model resizes each image to suit its objects. Use --diameter, not --resized.")
        spec = self.spec if tiled is None else self.spec.replace(tiled=tiled)
        return Prediction(self.run, spec, wanted, 1 if spec.size % self.stride else self.stride)
