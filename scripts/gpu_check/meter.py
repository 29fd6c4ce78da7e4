"""Measures a run of training steps: images a second, and how busy the GPU was meanwhile."""

import os
import statistics
import threading
import time
from typing import Any


class Meter:
    """Call `step_done` after each of `steps` steps, once the device has finished it. Then read `result`.

    The first quarter is not timed, because its batches were loaded before it began.
    """

    def __init__(self, steps: int, batch_size: int) -> None:
        self.first, self.last, self.batch_size = steps // 4, steps - 1, batch_size
        self._times: dict[int, float] = {}
        self._busy: list[int] = []
        self._nvml, self._gpu = _open_gpu()

    def step_done(self, step: int) -> None:
        """Notes the time. Only the steps `first` and `last` matter."""
        self._times[step] = time.perf_counter()
        if step == self.first and self._nvml:
            threading.Thread(target=self._watch_gpu, daemon=True).start()

    def _watch_gpu(self) -> None:
        while self.last not in self._times:
            time.sleep(0.05)
            self._busy.append(self._nvml.nvmlDeviceGetUtilizationRates(self._gpu).gpu)

    def result(self) -> dict[str, float]:
        """The images a second and, with a GPU, the percentage of the time in which it ran a kernel."""
        speed = (self.last - self.first) * self.batch_size / (self._times[self.last] - self._times[self.first])
        return {"speed": speed} | ({"GPU busy": statistics.mean(self._busy)} if self._busy else {})


def _open_gpu() -> tuple[Any, Any]:
    """NVIDIA's library and its handle for the visible GPU, or neither."""
    import pynvml

    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    try:
        pynvml.nvmlInit()
        if visible.isdecimal():
            return pynvml, pynvml.nvmlDeviceGetHandleByIndex(int(visible))
        return pynvml, pynvml.nvmlDeviceGetHandleByUUID(visible)
    except pynvml.NVMLError:
        return None, None
