"""What a model learns. Resizing, tiling, batching, the engine and the trainer know no task but through these."""

from kzoo.core.spec import ImageSpec
from kzoo.tasks.instances import Instances
from kzoo.tasks.regions import Regions
from kzoo.tasks.task import Outputs, Task


def task_of(spec: ImageSpec, stride: int = 1, zoom: float = 1) -> Task:
    """The task that a spec names, for outputs that lie `stride` pixels apart on an image resized by `zoom`."""
    return Instances(spec.least_score, stride, zoom) if spec.task == "instances" else Regions()


__all__ = ["Instances", "Outputs", "Regions", "Task", "task_of"]
