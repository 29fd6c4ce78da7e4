"""What a model learns. Resizing, tiling, batching, the engine and the trainer know no task but through these."""

from kzoo.core.spec import ImageSpec
from kzoo.tasks.instances import Instances
from kzoo.tasks.regions import Regions
from kzoo.tasks.task import Outputs, Task

_TASKS: dict[str, Task] = {"regions": Regions(), "instances": Instances()}


def task_of(spec: ImageSpec) -> Task:
    """The task that a spec names."""
    return _TASKS[spec.task]


__all__ = ["Instances", "Outputs", "Regions", "Task", "task_of"]
