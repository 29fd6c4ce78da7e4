"""Weights as safetensors. An int8 kernel has a `NAME.scale` beside it, with one factor per output channel."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from kzoo.core.errors import PresetError, listing

_LEAST_QUANTISED = 30_000  # smaller kernels cost little space and are the most sensitive


def encode_weights(weights: Mapping[str, np.ndarray], int8: bool) -> bytes:
    """The bytes of a weights file."""
    tensors = {}
    for name, values in weights.items():
        if int8 and values.size >= _LEAST_QUANTISED:
            scale = np.maximum(np.abs(values).max(tuple(range(values.ndim - 1))), 1e-12) / 127
            tensors[f"{name}.scale"], values = scale, np.rint(values / scale).astype(np.int8)
        tensors[name] = np.ascontiguousarray(values)
    return save(tensors)


def check_fit(
    weights: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]], path: Path, network: str
) -> None:
    """Refuses the weights from `path` unless they have exactly a network's names and shapes."""
    if misfits := sorted({name for name, _ in shapes.items() ^ {(n, w.shape) for n, w in weights.items()}}):
        raise PresetError(f"{path}: does not fit {network} at {listing(misfits, 4)}")


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Each weight as float32, by its name."""
    try:
        tensors = load_file(path)
        return {
            name: values.astype(np.float32, copy=False) * tensors.get(f"{name}.scale", np.float32(1))
            for name, values in tensors.items()
            if not name.endswith(".scale")
        }
    except (SafetensorError, TypeError, ValueError) as error:
        raise PresetError(f"{path}: not a kzoo weights file ({error})") from None
