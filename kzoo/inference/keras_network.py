"""Runs a Keras model for `segment` and `evaluate`: one of kzoo's, or any from images to probabilities."""

import os
import threading

import keras
import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.resizing import resize
from kzoo.core.spec import FeatureSummary, ImageSpec, default_channels, default_classes
from kzoo.data.training_cases import TrainingCases
from kzoo.inference.network import Network
from kzoo.inference.prediction import BATCH_SIZE

_TINY = 1e-7  # keeps the logits of 0 and 1 finite
_ROUNDING = 1e-2  # by which probabilities in 16 bits may miss their bounds
# JAX takes a model's weights away while it predicts, so no other thread may run or read them meanwhile.
_WEIGHTS_LOCK = threading.Lock()


class KerasNetwork(Network):
    """A `Segmenter` on the current backend. It always sees the model's current weights."""

    def __init__(self, model: keras.Model) -> None:
        self._model, self._predict_batch = model, _BatchRunner(model.with_features())

    @property
    def spec(self) -> ImageSpec:
        return self._model.spec

    @property
    def stride(self) -> int:
        return self._model.stride

    @property
    def gate_names(self) -> list[str]:
        return self._model.gate_names

    @property
    def feature_summary(self) -> FeatureSummary | None:
        summary = self._model.provenance.features
        with _WEIGHTS_LOCK:
            return summary if summary and not self._model.lineage.has_trained_since(self._model) else None

    def training_cases(self) -> TrainingCases:
        return TrainingCases.of(self._model.provenance, self._model.lineage.own_images)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._predict_batch(batch)


class PlainKerasNetwork(Network):
    """Any Keras model from `(batch, height, width, channels)` in 0..255 to probabilities.

    Its spec is its `spec` attribute if it has one, and otherwise comes from its shapes.
    """

    def __init__(self, model: keras.Model) -> None:
        self._name, self._predict_batch = model.name, _BatchRunner(model)
        shape = model.inputs[0].shape if getattr(model, "inputs", None) else _built_shape(model)
        if len(shape) != 4:
            raise InputError(f"{model.name}: must take (batch, height, width, channels), but takes {shape}")
        self._sides, own = shape[1:3], getattr(model, "spec", None)
        if not isinstance(own, ImageSpec):
            own = ImageSpec(
                size=max(side or 0 for side in self._sides) or 256, channels=default_channels(shape[3] or 3)
            )
            outputs = self.run(np.zeros((1, own.size, own.size, len(own.channels)), np.uint8))[0].shape[-1]
            own = own.replace(classes=default_classes(outputs))
        self._spec = own

    @property
    def spec(self) -> ImageSpec:
        return self._spec

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        sides = [fixed or given for fixed, given in zip(self._sides, batch.shape[1:3], strict=True)]
        shares = self._predict_batch(np.stack([resize(image, *sides) for image in batch]))[0].astype(np.float32)
        shares = shares[..., None] if shares.ndim == 3 else shares
        if shares.ndim != 4:
            raise InputError(f"{self._name}: must return a probability for each pixel, but returns {shares.shape[1:]}")
        is_softmax = shares.shape[-1] > 1
        if shares.min() < -_ROUNDING or (np.abs(shares.sum(-1) - 1) if is_softmax else shares - 1).max() > _ROUNDING:
            raise InputError(f"{self._name}: does not return probabilities. End it with a sigmoid or a softmax.")
        shares = shares.clip(_TINY, 1 - _TINY)
        return [np.log(shares) if is_softmax else np.log(shares / (1 - shares))]


def _built_shape(model: keras.Model) -> tuple[int | None, ...]:
    """The input's shape for a subclassed model, which has no symbolic input. Its height and width are free."""
    shape = (model.get_build_config() or {}).get("input_shape") or (None, None, None, 3)
    return (None, None, None, *shape[3:])


class _BatchRunner:
    """Runs batches through a model, one thread at a time."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        count = len(batch)
        # XLA compiles for each shape, so it only ever sees two.
        if count > 1 and self._model.jit_compile:
            batch = np.resize(batch, (BATCH_SIZE, *batch.shape[1:]))
        # TensorFlow's oneDNN kernels take 200 times longer over one image than over two on AVX2 processors.
        elif count == 1 and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1":
            batch = np.repeat(batch, 2, 0)
        with _WEIGHTS_LOCK:
            outputs = self._model.predict_on_batch(batch.astype(np.float32))
        return [output[:count] for output in keras.tree.flatten(outputs)]
