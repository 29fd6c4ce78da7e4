"""ImageNet weights for the ResNet18 encoder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import keras
import numpy as np
from safetensors.numpy import load_file

IMAGENET_REPOSITORY = "timm/resnet18.a1_in1k"
IMAGENET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_downloads = ContextVar("downloads", default=True)


@contextmanager
def without_downloads() -> Iterator[None]:
    """A scope for rebuilding a saved model, which brings its own weights."""
    token = _downloads.set(False)
    try:
        yield
    finally:
        _downloads.reset(token)


def imagenet_file() -> Path:
    """timm's ResNet18 at a pinned revision, downloaded once."""
    # The Hub's client is slow to import.
    from kzoo.remote.address import Address
    from kzoo.remote.files import download_file

    address = Address(IMAGENET_REPOSITORY, IMAGENET_REVISION)
    return download_file(address, "model.safetensors", IMAGENET_REVISION, most_bytes=2**26)


def imagenet_tensors() -> dict[str, np.ndarray]:
    """That file's tensors, or none while a saved model is being rebuilt."""
    return load_file(imagenet_file()) if _downloads.get() else {}


def layer_weights(tensors: Mapping[str, np.ndarray], conv: str, norm: str, channels: int = 0) -> list[np.ndarray]:
    """One of timm's convolutions with its normalisation, as `ConvNorm` holds them, for so many input channels."""
    kernel = tensors[f"{conv}.weight"].transpose(2, 3, 1, 0)
    statistics = [tensors[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
    return [_for_channels(kernel, channels or kernel.shape[2]), *statistics]


def load_imagenet_weights(model: keras.Model) -> None:
    """Fills as many of ResNet18's stages as the model has."""
    tensors, layers = imagenet_tensors(), {layer.name: layer for layer in model.layers}
    for ours, conv, norm in _timm_names():
        if tensors and ours in layers:
            layers[ours].set_weights(layer_weights(tensors, conv, norm, layers[ours].kernel.shape[2]))


def _for_channels(kernel: np.ndarray, channels: int) -> np.ndarray:
    """Spreads an RGB kernel over another channel count, keeping its response to grey."""
    if kernel.shape[2] == channels:
        return kernel
    return np.repeat(kernel.sum(2, keepdims=True) / channels, channels, 2)


def _timm_names() -> Iterator[tuple[str, str, str]]:
    yield "stem", "conv1", "bn1"
    for stage in range(1, 5):
        for block in range(2):
            ours, theirs = f"stage{stage}_block{block}", f"layer{stage}.{block}"
            yield from ((f"{ours}_{i}", f"{theirs}.conv{i}", f"{theirs}.bn{i}") for i in (1, 2))
            if stage > 1 and block == 0:
                yield f"{ours}_shortcut", f"{theirs}.downsample.0", f"{theirs}.downsample.1"
