"""The attention network of Lv et al. (2023)."""

from collections.abc import Sequence
from typing import Any

import keras

from kzoo.layers import CBAM, PixelMLP
from kzoo.layers.base import Tensor, WithMap, serializable
from kzoo.layers.convolution import ConvNorm
from kzoo.layers.resampling import ResizeTo, Shrink, UpsampleTo
from kzoo.models.encoders import load_imagenet_weights, resnet18
from kzoo.models.segmenter import Segmenter


@serializable
class CBAMUNet(Segmenter):
    """A ResNet18 U-Net with a `CBAM` before each upsampling and a `PixelMLP` at the end.

    It takes `Segmenter`'s arguments too. The paper's size is `CBAMUNet(**CBAMUNet.PAPER)`.

    Args:
        widths: The decoder's channels at its five levels, from the finest to the coarsest.
        mlp: The MLP's hidden widths. `()` is the paper's ablation without the MLP.
        attention: `False` is the paper's ablation without attention: two plain convolutions for each CBAM.
        scale: The network works on the image shrunk by this factor, and its logits are enlarged again.
            Time falls with the square. Lower it for large, smooth objects.
        imagenet: Whether to download ImageNet weights for the encoder (47 MB, once).

    Example:
        >>> CBAMUNet(num_classes=3, imagenet=False).predict(np.zeros((1, 33, 47, 3))).shape
        (1, 33, 47, 3)
    """

    PAPER: Any = {"widths": (512, 256, 256, 512, 512), "mlp": (512, 256, 128)}  # noqa: RUF012

    def __init__(
        self,
        *,
        widths: Sequence[int] = (16, 32, 48, 64, 96),
        mlp: Sequence[int] = (32, 16, 8),
        attention: bool = True,
        scale: float = 1.0,
        imagenet: bool = True,
        **kwargs: Any,
    ) -> None:
        if len(widths) != 5 or min(widths) < 1:
            raise ValueError(f"`widths` must be five positive numbers. Received: widths={widths}")
        if not 0.1 <= scale <= 1:
            raise ValueError(f"`scale` must be from 0.1 to 1. Received: scale={scale}")

        def network(image: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
            working = Shrink(round(100 * scale), name="shrink")(image) if scale < 1 else image
            features, maps = _decode(working, widths, attention)
            logits = PixelMLP(kwargs.get("num_classes", 1), mlp, name="head")(features)
            return ResizeTo(dtype="float32", name="logits")(logits, image) if scale < 1 else logits, maps

        arguments = {"widths": list(widths), "mlp": list(mlp), "attention": attention, "scale": scale}
        # A saved model brings its own weights, so rebuilding it never downloads.
        super().__init__(network, arguments | {"imagenet": False}, **kwargs)
        if imagenet:
            load_imagenet_weights(self)


def _decode(image: Tensor, widths: Sequence[int], attention: bool) -> tuple[Tensor, dict[str, Tensor]]:
    levels = [image, *resnet18(image)]
    features, maps = levels[-1], {}
    for level, width in reversed(list(enumerate(widths))):
        features = ConvNorm(width, 1, name=f"up{level}_fuse")(features)
        if attention:
            features, maps[f"gate{level}"] = WithMap(CBAM(name="cbam"), name=f"gate{level}")(features)
        else:
            features = ConvNorm(width, name=f"up{level}_2")(ConvNorm(width, name=f"up{level}_1")(features))
        features = UpsampleTo(name=f"up{level}_upsample")(features, levels[level])
        if level:
            features = keras.layers.Concatenate(name=f"up{level}_join")([levels[level], features])
    return features, maps
