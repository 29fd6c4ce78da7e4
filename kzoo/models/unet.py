"""The Chan-Vese attention U-Net of Makaroff and Cohen (2023), and the two baselines it is compared with."""

from collections.abc import Sequence
from typing import Annotated, Any

import keras
from pydantic import Field

from kzoo.layers import AttentionGate, ChanVeseAttentionGate
from kzoo.layers.base import Tensor, WithMap, serializable
from kzoo.layers.convolution import ConvNorm
from kzoo.models.arguments import Widths
from kzoo.models.encoders import PLAIN_WIDTHS, Encoder, encode, upsampler
from kzoo.models.graph import Graph
from kzoo.models.imagenet import load_imagenet_weights
from kzoo.models.segmenter import Segmenter

_StemStride = Annotated[int, Field(ge=1, le=2)]


@serializable
class UNet(Segmenter):
    """A U-Net with strided convolutions. It takes `Segmenter`'s arguments too.

    Args:
        widths: The channels at each level, from the finest to the coarsest.
        stem_stride: With 2, the plain encoder's finest level and the logits are at half size. The classic
            full-size U-Net is `widths=(64, 128, 256, 512, 1024), stem_stride=1`.
        encoder: `"plain"`, `"resnet18"`, or a Keras model from the normalised image to its feature maps.
        imagenet: Whether `"resnet18"` downloads ImageNet weights (47 MB, once).

    Example:
        >>> kzoo.models.UNet(widths=(4, 8), channels=1, num_classes=3)(np.zeros((1, 33, 47, 1))).shape[-1]
        3
    """

    gates_outline_the_object = True

    def __init__(
        self,
        *,
        widths: Widths = PLAIN_WIDTHS,
        stem_stride: _StemStride = 2,
        encoder: Encoder = "plain",
        imagenet: bool = True,
        **kwargs: Any,
    ) -> None:
        upsample, is_full_size = upsampler(encoder), encoder == "plain" and stem_stride == 1

        def build_graph(image: Tensor, outputs: int) -> Graph:
            levels = encode(image, encoder, widths, stem_stride)
            *skips, features = levels
            images, gates = _pyramid(image, len(skips), is_full_size), {}
            for level, skip in reversed(list(enumerate(skips))):
                features = ConvNorm(widths[level], 1, name=f"up{level}_reduce")(features)
                features = upsample(name=f"up{level}_upsample")(features, skip)
                if gated := self.gate(skip, features, images[level], f"gate{level}"):
                    skip, gates[f"gate{level}"] = gated
                features = keras.layers.Concatenate(name=f"up{level}_join")([skip, features])
                features = ConvNorm(widths[level], name=f"up{level}_1")(features)
                features = ConvNorm(widths[level], name=f"up{level}_2")(features)
            logits = keras.layers.Conv2D(outputs, 1, data_format="channels_last", dtype="float32", name="head")(
                features
            )
            if not is_full_size:
                logits = upsample(dtype="float32", name="logits")(logits, image)
            return Graph(logits, gates, levels)

        super().__init__(build_graph, **kwargs)
        if imagenet and encoder == "resnet18":
            load_imagenet_weights(self)

    def gate(self, skip: Tensor, below: Tensor, image: Tensor, name: str) -> tuple[Tensor, Tensor] | None:
        """The gated skip and its attention map, or None for no gate. Subclasses differ in this alone."""
        return None


def _pyramid(image: Tensor, levels: int, is_full_size: bool) -> Sequence[Tensor]:
    """The image at the size of each level."""
    images = [image]
    for level in range(levels):
        halve = keras.layers.AveragePooling2D(2, padding="same", data_format="channels_last", name=f"image{level}")
        images.append(halve(images[-1]))
    return images if is_full_size else images[1:]


@serializable
class AttentionUNet(UNet):
    """`UNet` with an `AttentionGate` on each skip (Oktay et al., 2018). It takes `UNet`'s arguments.

    Example:
        >>> kzoo.models.AttentionUNet(widths=(4, 8, 8)).gate_names
        ['gate1', 'gate0']
    """

    def gate(self, skip: Tensor, below: Tensor, image: Tensor, name: str) -> tuple[Tensor, Tensor]:
        return WithMap(AttentionGate(name="alpha"), name=name)([skip, below])


@serializable
class ChanVeseAttentionUNet(UNet):
    """`UNet` with a `ChanVeseAttentionGate` on each skip. It takes `UNet`'s arguments too.

    Args:
        steps: The Chan-Vese steps in each gate.
        mu: The weight of the contour's length.
        nu: The weight of the area inside.

    Example:
        >>> kzoo.models.ChanVeseAttentionUNet(widths=(4, 8), steps=2).gate_names
        ['gate0']
    """

    def __init__(
        self,
        *,
        widths: Widths = PLAIN_WIDTHS,
        stem_stride: _StemStride = 2,
        encoder: Encoder = "plain",
        steps: Annotated[int, Field(ge=1, le=200)] = 5,
        mu: float = 0.1,
        nu: float = 1.0,
        **kwargs: Any,
    ) -> None:
        self._level_set = steps, mu, nu
        super().__init__(widths=widths, stem_stride=stem_stride, encoder=encoder, **kwargs)

    def gate(self, skip: Tensor, below: Tensor, image: Tensor, name: str) -> tuple[Tensor, Tensor]:
        return WithMap(ChanVeseAttentionGate(*self._level_set, name="level_set"), name=name)([skip, below, image])
