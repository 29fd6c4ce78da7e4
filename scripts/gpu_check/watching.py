"""The Keras callback with which the GPU check times a run and interrupts it."""

from pathlib import Path
from typing import Any

import keras

from gpu_check.meter import Meter
from gpu_check.turns import end_turn, wait_for_turn


class Watcher(keras.callbacks.Callback):
    """Times one epoch, and raises `InterruptedError` as the next begins."""

    async_safe = True  # Keras then waits for each step's end in another thread, and the GPU is kept fed

    def __init__(self, meter: Meter, timed_epoch: int, work: Path) -> None:
        super().__init__()
        self.meter, self._timed_epoch, self._is_timing = meter, timed_epoch, False
        self._work = work

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Starts the timing, or ends the run."""
        if epoch > self._timed_epoch:
            raise InterruptedError
        self._is_timing = epoch == self._timed_epoch
        if self._is_timing:
            wait_for_turn(self._work)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Lets the next job be timed."""
        if self._is_timing:
            end_turn(self._work)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        """Tells the meter."""
        if self._is_timing:
            self.meter.step_done(batch)
