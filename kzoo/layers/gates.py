"""Gates for a U-Net's skip connections."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from kzoo.layers.base import Attention, Shape, Tensor, require_positive, resize_like, serializable
from kzoo.layers.chan_vese import ChanVese
from kzoo.layers.convolution import pointwise
from kzoo.layers.soft_distance import soft_level_set


class Gate(Attention):
    """Multiplies the skip, its first input, by the sigmoid of `logits`."""

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """The `(batch, height, width, 1)` map before its sigmoid."""
        raise NotImplementedError

    def attend(self, inputs: Sequence[Tensor], training: bool | None = None) -> tuple[Tensor, Tensor]:
        weights = ops.sigmoid(self.logits(inputs))
        return inputs[0] * ops.cast(weights, inputs[0].dtype), weights

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0]


@serializable
class AttentionGate(Gate):
    """The additive gate of Oktay et al. (2018). Call it on `[skip, below]`; it returns the gated skip.

    `below`, the decoder's features, is resized to the skip where their sizes differ.

    Args:
        filters: The width of the hidden layer. Defaults to half the skip's, and at least 8.

    Example:
        >>> skip, below = keras.ops.ones((2, 9, 7, 16)), keras.ops.ones((2, 5, 4, 32))
        >>> tuple(kzoo.layers.AttentionGate()([skip, below]).shape)
        (2, 9, 7, 16)
    """

    def __init__(self, filters: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(filters=1 if filters is None else filters)
        self.filters = filters

    def build(self, input_shape: Sequence[Shape]) -> None:
        skip, below = input_shape
        width, policy = self.filters or max(skip[-1] // 2, 8), self.dtype_policy
        self.skip = pointwise(width, skip, use_bias=False, dtype=policy, name="skip")
        self.below = pointwise(width, below, dtype=policy, name="below")
        self.psi = pointwise(1, (*skip[:3], width), dtype="float32", name="psi")

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """`ψ(relu(W skip + W below))`, whose sigmoid is α."""
        skip, below = inputs
        return self.psi(ops.relu(self.skip(skip) + resize_like(self.below(below), skip)))


@serializable
class ChanVeseAttentionGate(Gate):
    """The gate of Makaroff and Cohen (2023). Call it on `[skip, below, image]`; it returns the gated skip.

    An `AttentionGate` gives α. Its signed distance (eq. 6) starts a level set, which `ChanVese` moves
    over γ, a picture learned from the skip and the image (eq. 7). The level set's sigmoid gates the skip.
    `image` should be normalised; it is resized to the skip where their sizes differ.

    Args:
        steps: How many Chan-Vese steps to take.
        mu: The weight of the contour's length.
        nu: The weight of the area inside.
        fit: The weight of the misfit, inside and outside.
        radius: The reach of the distance transform, in pixels.

    Example:
        >>> skip, below, image = (keras.ops.ones((2, 9, 7, width)) for width in (16, 32, 3))
        >>> tuple(kzoo.layers.ChanVeseAttentionGate()([skip, below, image]).shape)
        (2, 9, 7, 16)
    """

    def __init__(
        self,
        steps: int = 5,
        mu: float = 0.1,
        nu: float = 1.0,
        fit: float = 10.0,
        radius: int = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(radius=radius)
        self.steps, self.mu, self.nu, self.fit, self.radius = steps, mu, nu, fit, radius
        self.alpha = AttentionGate(dtype=self.dtype_policy, name="alpha")
        self.chan_vese = ChanVese(
            steps, mu, nu, fit, fit, dt=1.0, eta=1e-2, soft_regions=True, rescale=False, name="chan_vese"
        )

    def build(self, input_shape: Sequence[Shape]) -> None:
        skip, below, image = input_shape
        self.alpha.build([skip, below])
        self.project = pointwise(image[-1], skip, use_bias=False, dtype=self.dtype_policy, name="project")
        self.gamma = pointwise(1, image, dtype="float32", name="gamma")

    def logits(self, inputs: Sequence[Tensor]) -> Tensor:
        """The level set after the Chan-Vese steps."""
        skip, below, image = inputs
        start = soft_level_set(ops.sigmoid(self.alpha.logits([skip, below])), self.radius)
        # γ is linear in the projected skip, so one narrow kernel stands for both.
        kernel = ops.matmul(ops.cast(self.project.kernel, "float32"), self.gamma.kernel)
        from_skip = ops.conv(skip, ops.cast(kernel, skip.dtype), data_format="channels_last")
        picture = ops.cast(from_skip, "float32") + self.gamma(ops.sigmoid(resize_like(image, skip)))
        return self.chan_vese(ops.sigmoid(picture), start)
