"""The instances task: objects of one class that may touch, each with its own number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kzoo.core.resizing import zoomed
from kzoo.instances.heads import HEADS, INSIDE
from kzoo.instances.targets import encode_targets
from kzoo.objects import Objects
from kzoo.rings.finding import trace_rings
from kzoo.rings.rings import Rings
from kzoo.tasks.task import Grid, Look, Outputs, Task

_CLEARANCE = 0.01  # keeps a point off a pixel's centre


@dataclass(frozen=True)
class Instances(Task):
    """Five heads, from which each pixel votes for its object's centre; see `kzoo.instances.heads`.

    Images are resized so that their objects have the size that the network knows. A stack's objects are per slice.

    Attributes:
        least_score: Objects that score less are left out.
        stride: How many pixels of the network's input lie between two of its heads.
        zoomed_by: By how much the image was resized for the network.
    """

    least_score: float = 0.75
    stride: int = 1
    zoomed_by: float = 1

    numbers_objects = True
    scores = ("ap50", "mean_ap", "f1", "panoptic_quality", "aji", "count_error", "absolute_count_error", "dice")
    main_scores = ("true_count", "count", "ap50", "aji")

    def heads(self, num_classes: int) -> dict[str, int]:
        if num_classes != 1:
            raise ValueError(f"A model of touching objects has one class. Received: num_classes={num_classes}")
        return dict.fromkeys(HEADS, 1)

    def named(self, joined: np.ndarray) -> Outputs:
        return {"heads": joined}  # in one array, because decoding reads a pixel's five values together

    def tile_overlap(self, tile: int) -> int:
        return min(32, tile // 4)  # a little more than an object, whose size is fixed

    def zoom(self, picture: np.ndarray, predict: Look, tile: int, diameter: Any) -> float:
        from kzoo.instances.scale import estimate_diameter, zoom_for

        return zoom_for(estimate_diameter(picture, predict, tile) if diameter is None else diameter)

    def activation(self, num_classes: int) -> Any:
        from keras.layers import Activation

        return Activation("linear", dtype="float32", name="heads")

    def loss(self, from_logits: bool = False, pooled: bool = False) -> Any:
        from kzoo.objectives.instance_loss import InstanceLoss

        return InstanceLoss()

    def metrics(self, from_logits: bool = False) -> list[Any]:
        from kzoo.objectives.instance_loss import InsideDice

        return [InsideDice()]

    def annotated(self, labels: np.ndarray, classes: Sequence[str], is_volume: bool = False) -> Objects:
        return Objects.from_instances(labels, classes[0])

    def encode(self, objects: Objects) -> np.ndarray:
        return np.stack([encode_targets(plane) for plane in objects.instances])

    def decode(
        self, outputs: Outputs, classes: Sequence[str], is_volume: bool = False, grid: Grid | None = None
    ) -> Objects:
        from kzoo.instances.decoding import decode_instances  # SciPy is slow to import

        heads = outputs["heads"]
        _, height, width = grid or heads.shape[:3]
        size = height, width
        planes, scores, so_far = [], [], 0
        for plane in heads:
            labels, own = decode_instances(plane, size, self.least_score, self.stride, self.zoomed_by)
            planes.append(np.add(labels, so_far, out=labels, where=labels > 0) if so_far else labels)
            scores.append(own)
            so_far += len(own)

        def where_inside_crosses(instances: np.ndarray, index: int) -> Rings:
            return _refined(trace_rings(instances[index]), instances[index], self._inside_logits(heads[index], size))

        instances = np.stack(planes) if len(planes) > 1 else planes[0][None]
        return Objects.from_instances(instances, classes[0], np.concatenate(scores), where_inside_crosses)

    def probabilities(self, outputs: Outputs, grid: Grid, step: int = 1) -> np.ndarray:
        logits = np.stack([self._inside_logits(plane, grid[1:])[::step, ::step] for plane in outputs["heads"]])
        return 1 / (1 + np.exp(-logits[..., None].clip(-80, 80)))

    def score(self, found: Objects, truth: Objects, spacing: float | Sequence[float]) -> list[dict[str, Any]]:
        from kzoo.objectives.scores import score_instances

        return [{"class": found.class_names[1]} | score_instances(found.instances, truth.instances)]

    def _inside_logits(self, heads: np.ndarray, size: Sequence[int]) -> np.ndarray:
        return zoomed(np.ascontiguousarray(heads[..., INSIDE : INSIDE + 1]), self.stride / self.zoomed_by, size)[..., 0]


def _refined(rings: Rings, instances: np.ndarray, logits: np.ndarray) -> Rings:
    """Slides each point between its two pixels to where the logits cross zero. Between two objects it stays halfway."""
    before = np.floor(rings.points)
    steps = np.ceil(rings.points) - before
    last = np.subtract(instances.shape[::-1], 1)
    first, second = (tuple(ends.astype(np.intp).clip(0, last).T[::-1]) for ends in (before, before + steps))
    here, there = logits[first].astype(np.float64), logits[second]
    crosses = ((here > 0) != (there > 0)) & ((instances[first] == 0) | (instances[second] == 0))
    shares = np.divide(here, here - there, out=np.full(len(here), 0.5), where=crosses).clip(_CLEARANCE, 1 - _CLEARANCE)
    return rings.moved(before + steps * shares[:, None])
