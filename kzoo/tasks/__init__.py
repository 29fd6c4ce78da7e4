"""What a model learns. Resizing, tiling, batching, the engine and the trainer know no task but through these."""

from kzoo.core.spec import ImageSpec
from kzoo.tasks.instances import Instances
from kzoo.tasks.regions import Regions
from kzoo.tasks.task import Outputs, Task


def task_of(spec: ImageSpec, stride: int = 1) -> Task:
    """The task that a spec names, for a network whose outputs lie `stride` pixels apart."""
    return Instances(spec.least_score, stride) if spec.task == "instances" else Regions()


__all__ = ["Instances", "Outputs", "Regions", "Task", "task_of"]
