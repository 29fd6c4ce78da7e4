"""Runs a Keras model for `segment` and `evaluate`."""

import os
import threading
from typing import TYPE_CHECKING

import keras
import numpy as np

from kzoo.data.seen import Seen
from kzoo.inference.network import BATCH_SIZE, Network
from kzoo.spec import ImageSpec

if TYPE_CHECKING:
    from kzoo.models import Segmenter


class KerasNetwork(Network):
    """A `Segmenter` on the current backend. It always sees the model's current weights."""

    def __init__(self, model: "Segmenter") -> None:
        self._model, self._with_gates, self._lock = model, model.with_gates(), threading.Lock()

    @property
    def spec(self) -> ImageSpec:
        return self._model.spec

    @property
    def gate_names(self) -> list[str]:
        return self._model.gate_names

    def seen(self) -> Seen:
        return Seen.of(self._model.provenance, self._model.own_images)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        count = len(batch)
        # XLA compiles for each shape, so it only ever sees two.
        if count > 1 and self._with_gates.jit_compile:
            batch = np.resize(batch, (BATCH_SIZE, *batch.shape[1:]))
        # TensorFlow's oneDNN kernels take 200 times longer over one image than over two on AVX2 processors.
        elif count == 1 and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1":
            batch = np.repeat(batch, 2, 0)
        with self._lock:
            outputs = self._with_gates.predict_on_batch(batch.astype(np.float32))
        return [output[:count] for output in keras.tree.flatten(outputs)]
