"""The attention network of Lv et al. (2023)."""

from collections.abc import Sequence
from typing import Annotated, Any

import keras
from pydantic import Field

from kzoo.layers import CBAM, PixelMLP
from kzoo.layers.base import Tensor, WithMap, serializable
from kzoo.layers.convolution import ConvNorm
from kzoo.layers.resampling import ResizeTo, Shrink
from kzoo.models.arguments import Width
from kzoo.models.encoders import PLAIN_WIDTHS, Encoder, encode, upsampler
from kzoo.models.graph import Graph
from kzoo.models.imagenet import load_imagenet_weights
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
        encoder: `"resnet18"`, `"plain"`, or a Keras model from the normalised image to its feature maps.
        imagenet: Whether `"resnet18"` downloads ImageNet weights (47 MB, once).

    Example:
        >>> kzoo.models.CBAMUNet(encoder="plain", num_classes=3).output.shape
        (None, None, None, 3)
    """

    PAPER: Any = {"widths": (512, 256, 256, 512, 512), "mlp": (512, 256, 128)}  # noqa: RUF012

    def __init__(
        self,
        *,
        widths: Annotated[Sequence[Width], Field(min_length=5, max_length=5)] = (16, 32, 48, 64, 96),
        mlp: Annotated[Sequence[Width], Field(max_length=8)] = (32, 16, 8),
        attention: bool = True,
        scale: Annotated[float, Field(ge=0.1, le=1)] = 1.0,
        encoder: Encoder = "resnet18",
        imagenet: bool = True,
        **kwargs: Any,
    ) -> None:
        def build_graph(image: Tensor, outputs: int) -> Graph:
            working = Shrink(round(100 * scale), name="shrink")(image) if scale < 1 else image
            levels = [working, *encode(working, encoder, PLAIN_WIDTHS)]
            features, gates = levels[-1], {}
            for level, width in reversed(list(enumerate(widths[: len(levels) - 1]))):
                features = ConvNorm(width, 1, name=f"up{level}_fuse")(features)
                if attention:
                    features, gates[f"gate{level}"] = WithMap(CBAM(name="cbam"), name=f"gate{level}")(features)
                else:
                    features = ConvNorm(width, name=f"up{level}_2")(ConvNorm(width, name=f"up{level}_1")(features))
                features = upsampler(encoder)(name=f"up{level}_upsample")(features, levels[level])
                if level:
                    features = keras.layers.Concatenate(name=f"up{level}_join")([levels[level], features])
            logits = PixelMLP(outputs, mlp, name="head")(features)
            if scale < 1:
                logits = ResizeTo(dtype="float32", name="logits")(logits, image)
            return Graph(logits, gates, levels[1:])

        super().__init__(build_graph, **kwargs)
        if imagenet and encoder == "resnet18":
            load_imagenet_weights(self)
