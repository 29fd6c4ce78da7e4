"""A fast U-Net on a slice of ResNet18, for images with many small objects."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any

import keras
import numpy as np
from pydantic import Field

from kzoo.layers.base import Tensor, serializable
from kzoo.layers.convolution import ConvNorm
from kzoo.layers.resampling import UpsampleTo
from kzoo.models.arguments import Width
from kzoo.models.graph import Graph
from kzoo.models.imagenet import imagenet_tensors, layer_weights
from kzoo.models.segmenter import Segmenter

_STAGE_WIDTHS = (64, 128, 256)
_LAST = {"data_format": "channels_last"}


@serializable
class SlimUNet(Segmenter):
    """A U-Net whose encoder is the first block of three ResNet18 stages, each narrowed to half inside.

    The decoder adds its skips instead of joining them, and stops at half size. It takes `Segmenter`'s arguments too.

    Args:
        widths: The decoder's channels at its five levels, from the finest to the coarsest.
        imagenet: Whether to download ImageNet weights for the encoder (47 MB, once).

    Example:
        >>> kzoo.models.SlimUNet(num_classes=3, imagenet=False).output.shape
        (None, None, None, 3)
    """

    def __init__(
        self,
        *,
        widths: Annotated[Sequence[Width], Field(min_length=5, max_length=5)] = (16, 48, 64, 96, 96),
        imagenet: bool = True,
        **kwargs: Any,
    ) -> None:
        def build_graph(image: Tensor, outputs: int) -> Graph:
            levels = _encode(image)
            half = keras.layers.Conv2D(outputs, 1, dtype="float32", name="head", **_LAST)(_decode(levels, widths))
            return Graph(UpsampleTo(dtype="float32", name="logits")(half, image), features=levels, half_logits=half)

        super().__init__(build_graph, **kwargs)
        if imagenet and (tensors := imagenet_tensors()):
            _load_imagenet_weights(self, tensors)


def _encode(image: Tensor) -> list[Tensor]:
    """Feature maps at 1/2, 1/4, 1/8 and 1/16 of the size."""
    levels = [ConvNorm(64, 7, 2, name="stem")(image)]
    padded = keras.layers.ZeroPadding2D(1, name="stem_pad", **_LAST)(levels[0])
    maps = keras.layers.MaxPooling2D(3, 2, name="stem_pool", **_LAST)(padded)
    for stage, width in enumerate(_STAGE_WIDTHS, 1):
        strides = 2 if stage > 1 else 1
        branch = ConvNorm(width // 2, strides=strides, name=f"stage{stage}_1")(maps)
        branch = ConvNorm(width, relu=False, name=f"stage{stage}_2")(branch)
        if stage > 1:
            maps = ConvNorm(width, 1, strides, relu=False, name=f"stage{stage}_shortcut")(maps)
        maps = _sum(maps, branch, f"stage{stage}")
        levels.append(maps)
    return levels


def _decode(skips: list[Tensor], widths: Sequence[int]) -> Tensor:
    # One more halving costs little, and lets a pixel see the whole of a large object.
    features = ConvNorm(widths[-1], strides=2, name="bottom_1")(skips[-1])
    features = ConvNorm(widths[-1], name="bottom_2")(features)
    for level, skip in reversed(list(enumerate(skips))):
        skip = ConvNorm(widths[level], 1, relu=False, name=f"up{level}_skip")(skip)
        features = ConvNorm(widths[level], 1, relu=False, name=f"up{level}_reduce")(features)
        features = UpsampleTo(name=f"up{level}_upsample")(features, skip)
        features = ConvNorm(widths[level], name=f"up{level}_mix")(_sum(skip, features, f"up{level}"))
    return features


def _sum(first: Tensor, second: Tensor, name: str) -> Tensor:
    return keras.layers.ReLU(name=f"{name}_relu")(keras.layers.Add(name=f"{name}_add")([first, second]))


def _load_imagenet_weights(model: SlimUNet, tensors: Mapping[str, np.ndarray]) -> None:
    weights = partial(layer_weights, tensors)
    model.get_layer("stem").set_weights(weights("conv1", "bn1", model.channels))
    for stage, width in enumerate(_STAGE_WIDTHS, 1):
        block = f"layer{stage}.0"
        first, second = (weights(f"{block}.conv{index}", f"{block}.bn{index}") for index in (1, 2))
        # Keep the inner channels that the block's output leans on most: their gain times their outgoing weights.
        influence = np.abs(first[1]) * np.sqrt(np.square(second[0]).sum((0, 1, 3)))
        kept = np.argsort(-influence)[: width // 2]
        model.get_layer(f"stage{stage}_1").set_weights([values[..., kept] for values in first])
        model.get_layer(f"stage{stage}_2").set_weights([second[0][:, :, kept], *second[1:]])
        if stage > 1:
            shortcut = weights(f"{block}.downsample.0", f"{block}.downsample.1")
            model.get_layer(f"stage{stage}_shortcut").set_weights(shortcut)
