"""kzoo's side of each comparison that depends on the backend. Times are seconds."""

from functools import partial
from typing import Any

import keras
import numpy as np

import kzoo
from benchmarks import inputs
from benchmarks.timing import seconds, seconds_in_turn


def _per_image(model: Any, batch_size: int) -> float:
    batch = inputs.images(4 * batch_size)
    return seconds(lambda: model.predict(batch, batch_size, verbose=0), 2) / len(batch)


def gate_models() -> dict[str, Any]:
    return {
        "plain": kzoo.models.AttentionUNet(),
        "2 steps (the preset)": kzoo.models.ChanVeseAttentionUNet(steps=2),
        "5 steps (the default)": kzoo.models.ChanVeseAttentionUNet(),
    }


def predict(presets: list[str], batch_size: int) -> dict[str, float]:
    return {name: _per_image(kzoo.from_preset(name), batch_size) for name in presets}


def gates(batch_size: int) -> dict[str, float]:
    batch = inputs.images(batch_size)
    calls = {name: partial(model.predict_on_batch, batch) for name, model in gate_models().items()}
    return {name: time / batch_size for name, time in seconds_in_turn(calls, 10).items()}


def _layer(layer: Any, image: np.ndarray) -> tuple[float, np.ndarray]:
    model, batch = keras.Sequential([layer]), image[None, ..., None].astype(np.float32)
    # torch.compile unrolls these loops, takes minutes over it, and leaves `DistanceTransform` no faster.
    model.compile(jit_compile=keras.config.backend() != "torch")
    return seconds(lambda: model.predict_on_batch(batch)), model.predict_on_batch(batch)[0, ..., 0]


def chan_vese() -> float:
    from skimage import data

    return _layer(kzoo.layers.ChanVese(steps=100), data.camera())[0]


def distance_transform(side: int) -> tuple[float, float]:
    """The time and the error."""
    time, distance = _layer(kzoo.layers.DistanceTransform(), inputs.scattered_mask(side))
    return time, inputs.distance_error(distance)


def augmented_image(folder: str) -> float:
    batches = kzoo.data.from_folder(folder, 16)
    return seconds(lambda: sum(1 for _ in batches), 3) / (16 * len(batches))
