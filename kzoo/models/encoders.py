"""Encoders. Each returns its feature maps from the finest to the coarsest."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np

from kzoo.layers.base import Tensor
from kzoo.layers.convolution import ConvNorm

IMAGENET_REPOSITORY = "timm/resnet18.a1_in1k"
IMAGENET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_LAST = {"data_format": "channels_last"}


def plain_encoder(image: Tensor, widths: Sequence[int], stem_stride: int) -> list[Tensor]:
    features = [image]
    for level, width in enumerate(widths):
        halved = ConvNorm(width, strides=2 if level else stem_stride, name=f"down{level}_1")(features[-1])
        features.append(ConvNorm(width, name=f"down{level}_2")(halved))
    return features[1:]


def resnet18(image: Tensor) -> list[Tensor]:
    features = [ConvNorm(64, 7, 2, name="stem")(image)]
    padded = keras.layers.ZeroPadding2D(1, name="stem_pad", **_LAST)(features[0])
    maps = keras.layers.MaxPooling2D(3, 2, name="stem_pool", **_LAST)(padded)
    for stage, width in enumerate((64, 128, 256, 512), 1):
        maps = _residual_block(maps, width, 2 if stage > 1 else 1, f"stage{stage}_block0")
        maps = _residual_block(maps, width, 1, f"stage{stage}_block1")
        features.append(maps)
    return features


def _residual_block(maps: Tensor, width: int, strides: int, name: str) -> Tensor:
    branch = ConvNorm(width, strides=strides, name=f"{name}_1")(maps)
    branch = ConvNorm(width, relu=False, name=f"{name}_2")(branch)
    if strides > 1:
        maps = ConvNorm(width, 1, strides, relu=False, name=f"{name}_shortcut")(maps)
    return keras.layers.ReLU(name=f"{name}_relu")(keras.layers.Add(name=f"{name}_add")([maps, branch]))


def imagenet_file() -> Path:
    """timm's ResNet18 at a pinned revision, downloaded once."""
    from kzoo.hub.download import download_file

    return download_file(IMAGENET_REPOSITORY, "model.safetensors", IMAGENET_REVISION)


def load_imagenet_weights(model: keras.Model) -> None:
    from safetensors.numpy import load_file

    tensors = load_file(imagenet_file())
    for ours, conv, norm in _timm_names():
        layer = model.get_layer(ours)
        kernel = _for_channels(tensors[f"{conv}.weight"].transpose(2, 3, 1, 0), layer.kernel.shape[2])
        statistics = [tensors[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
        layer.set_weights([kernel, *statistics])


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
