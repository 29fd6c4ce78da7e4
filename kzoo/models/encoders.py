"""Encoders. Each gives its feature maps from the finest to the coarsest."""

import math
from collections.abc import Sequence
from typing import Literal

import keras

from kzoo.layers.base import Tensor
from kzoo.layers.convolution import ConvNorm
from kzoo.layers.resampling import ResizeTo, UpsampleTo

type Encoder = Literal["plain", "resnet18"] | keras.Model
PLAIN_WIDTHS = (16, 32, 64, 128, 256)
_LAST = {"data_format": "channels_last"}
_PROBE_SIDE = 256


def encode(image: Tensor, encoder: Encoder, widths: Sequence[int], stem_stride: int = 2) -> list[Tensor]:
    """Up to one feature map for each of `widths`. Only the plain encoder takes their values, and `stem_stride`."""
    if isinstance(encoder, keras.Model):
        return _backbone(image, encoder, len(widths))
    if encoder == "plain":
        return _plain(image, widths, stem_stride)
    if encoder == "resnet18":
        return _resnet18(image)[: len(widths)]
    raise ValueError(f'`encoder` must be "plain", "resnet18" or a Keras model. Received: encoder={encoder!r}')


def upsampler(encoder: Encoder) -> type[UpsampleTo]:
    """The layer that undoes a level of this encoder. A backbone may pad and stride in any way."""
    return UpsampleTo if isinstance(encoder, str) else ResizeTo


def _backbone(image: Tensor, backbone: keras.Model, levels: int) -> list[Tensor]:
    if len(getattr(backbone, "outputs", ())) == 1:
        backbone = keras.Model(backbone.inputs[0], _last_at_each_size(backbone)[:levels], name=backbone.name)
    outputs = backbone(image)
    return (list(outputs.values()) if isinstance(outputs, dict) else keras.tree.flatten(outputs))[:levels]


def _last_at_each_size(backbone: keras.Model) -> list[Tensor]:
    """For a backbone with one output, such as those of `keras.applications`: its last maps before each halving."""
    layers = (layer for layer in backbone.layers if not isinstance(layer, keras.layers.InputLayer | keras.Model))
    maps = [layer.output for layer in layers if len(getattr(layer.output, "shape", ())) == 4]
    _, height, width, channels = backbone.inputs[0].shape
    probe = keras.KerasTensor((1, height or _PROBE_SIDE, width or _PROBE_SIDE, channels))
    shaped = keras.tree.flatten(keras.Model(backbone.inputs[0], maps).compute_output_spec(probe))
    by_level = {}
    for tensor, (_, side, _, depth) in zip(maps, (one.shape for one in shaped), strict=True):
        level = round(math.log2(probe.shape[1] / side))
        # Not a padded map, a pooled vector or the rescaled image.
        if 1 < side <= math.ceil(probe.shape[1] / 2**level) and (level or depth != channels):
            by_level[level] = tensor
    return [by_level[level] for level in sorted(by_level)]


def _plain(image: Tensor, widths: Sequence[int], stem_stride: int) -> list[Tensor]:
    features = [image]
    for level, width in enumerate(widths):
        halved = ConvNorm(width, strides=2 if level else stem_stride, name=f"down{level}_1")(features[-1])
        features.append(ConvNorm(width, name=f"down{level}_2")(halved))
    return features[1:]


def _resnet18(image: Tensor) -> list[Tensor]:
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
