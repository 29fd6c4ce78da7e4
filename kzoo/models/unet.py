"""The Chan-Vese attention U-Net of Makaroff and Cohen (2023), and the two baselines it is compared with."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from kzoo.layers import AttentionGate, ChanVeseAttentionGate
from kzoo.layers.base import Tensor, WithMap, require_positive, serializable
from kzoo.layers.convolution import ConvNorm
from kzoo.layers.resampling import UpsampleTo
from kzoo.models.encoders import plain_encoder
from kzoo.models.segmenter import Segmenter

WIDTHS = (16, 32, 64, 128, 256)
GateSkip = Callable[[Tensor, Tensor, Tensor, str], tuple[Tensor, Tensor]]


class _GatedUNet(Segmenter):
    gates_outline_the_object = True

    def __init__(self, gate: GateSkip | None, arguments: dict[str, Any], **kwargs: Any) -> None:
        widths, stem_stride = arguments["widths"], arguments["stem_stride"]
        require_positive(widths=min(widths, default=0))
        if stem_stride not in (1, 2):
            raise ValueError(f"`stem_stride` must be 1 or 2. Received: stem_stride={stem_stride}")

        def network(image: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
            *skips, features = plain_encoder(image, widths, stem_stride)
            images, maps = _pyramid(image, len(skips) + stem_stride - 1)[stem_stride - 1 :], {}
            for level, skip in reversed(list(enumerate(skips))):
                features = ConvNorm(widths[level], 1, name=f"up{level}_reduce")(features)
                features = UpsampleTo(name=f"up{level}_upsample")(features, skip)
                if gate:
                    skip, maps[f"gate{level}"] = gate(skip, features, images[level], f"gate{level}")
                features = keras.layers.Concatenate(name=f"up{level}_join")([skip, features])
                features = ConvNorm(widths[level], name=f"up{level}_1")(features)
                features = ConvNorm(widths[level], name=f"up{level}_2")(features)
            logits = keras.layers.Conv2D(
                kwargs.get("num_classes", 1), 1, data_format="channels_last", dtype="float32", name="head"
            )(features)
            if stem_stride == 2:
                logits = UpsampleTo(dtype="float32", name="logits")(logits, image)
            return logits, maps

        super().__init__(network, arguments | {"widths": list(widths)}, **kwargs)


def _pyramid(image: Tensor, levels: int) -> list[Tensor]:
    images = [image]
    for level in range(levels - 1):
        halve = keras.layers.AveragePooling2D(2, padding="same", data_format="channels_last", name=f"image{level}")
        images.append(halve(images[-1]))
    return images


@serializable
class UNet(_GatedUNet):
    """A U-Net with strided convolutions. It takes `Segmenter`'s arguments too.

    Args:
        widths: The channels at each level, from the finest to the coarsest.
        stem_stride: With 2, the finest level and the logits are at half size. The classic full-size U-Net
            is `widths=(64, 128, 256, 512, 1024), stem_stride=1`.

    Example:
        >>> UNet(channels=1, num_classes=3).predict(np.zeros((1, 33, 47, 1))).shape
        (1, 33, 47, 3)
    """

    def __init__(self, *, widths: Sequence[int] = WIDTHS, stem_stride: int = 2, **kwargs: Any) -> None:
        super().__init__(None, {"widths": widths, "stem_stride": stem_stride}, **kwargs)


@serializable
class AttentionUNet(_GatedUNet):
    """`UNet` with an `AttentionGate` on each skip (Oktay et al., 2018). It takes `UNet`'s arguments.

    Example:
        >>> AttentionUNet().gate_names
        ['gate3', 'gate2', 'gate1', 'gate0']
    """

    def __init__(self, *, widths: Sequence[int] = WIDTHS, stem_stride: int = 2, **kwargs: Any) -> None:
        def gate(skip: Tensor, below: Tensor, _: Tensor, name: str) -> tuple[Tensor, Tensor]:
            return WithMap(AttentionGate(name="alpha"), name=name)([skip, below])

        super().__init__(gate, {"widths": widths, "stem_stride": stem_stride}, **kwargs)


@serializable
class ChanVeseAttentionUNet(_GatedUNet):
    """`UNet` with a `ChanVeseAttentionGate` on each skip. It takes `UNet`'s arguments too.

    Args:
        steps: The Chan-Vese steps in each gate.
        mu: The weight of the contour's length.
        nu: The weight of the area inside.

    Example:
        >>> ChanVeseAttentionUNet(channels=1).predict(np.zeros((1, 33, 47, 1))).shape
        (1, 33, 47, 1)
    """

    def __init__(
        self,
        *,
        widths: Sequence[int] = WIDTHS,
        stem_stride: int = 2,
        steps: int = 5,
        mu: float = 0.1,
        nu: float = 1.0,
        **kwargs: Any,
    ) -> None:
        def gate(skip: Tensor, below: Tensor, image: Tensor, name: str) -> tuple[Tensor, Tensor]:
            return WithMap(ChanVeseAttentionGate(steps, mu, nu, name="level_set"), name=name)([skip, below, image])

        arguments = {"widths": widths, "stem_stride": stem_stride, "steps": steps, "mu": mu, "nu": nu}
        super().__init__(gate, arguments, **kwargs)
