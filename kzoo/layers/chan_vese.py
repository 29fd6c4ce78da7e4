"""Differentiable Chan-Vese level-set evolution."""

import math
from typing import Any

from keras import ops

from kzoo.layers.base import Float32Layer, Shape, Tensor, require_positive, serializable

_MOST_UNROLLED_STEPS = 8  # longer runs are a loop, which compiles once
_IMAGE_AXES = (1, 2)


@serializable
class ChanVese(Float32Layer):
    """Moves a level set by semi-implicit Chan-Vese steps. The mask is where the result is positive.

    Call it on a `(batch, height, width, channels)` image and, optionally, a one-channel level set to start
    from instead of a checkerboard. The defaults are those of `skimage.segmentation.chan_vese`.

    Args:
        steps: How many steps to take.
        mu: The weight of the contour's length.
        nu: The weight of the area inside.
        lambda1: The weight of the misfit inside.
        lambda2: The weight of the misfit outside.
        dt: The step size.
        eta: Keeps the curvature finite where the level set is flat. Use about 1e-2 to train through it.
        soft_regions: Whether region means are weighted by a sigmoid of the level set, so that gradients
            reach it, rather than by its sign.
        rescale: Whether each image is first stretched to 0..1.

    Example:
        >>> mask = ChanVese(steps=200)(skimage.data.camera()[None, :, :, None]) > 0
    """

    def __init__(
        self,
        steps: int = 500,
        mu: float = 0.25,
        nu: float = 0.0,
        lambda1: float = 1.0,
        lambda2: float = 1.0,
        dt: float = 0.5,
        eta: float = 1e-16,
        soft_regions: bool = False,
        rescale: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(steps=steps, dt=dt, eta=eta)
        self.steps, self.mu, self.nu, self.lambda1, self.lambda2 = steps, mu, nu, lambda1, lambda2
        self.dt, self.eta, self.soft_regions, self.rescale = dt, eta, soft_regions, rescale

    def call(self, image: Tensor, level_set: Tensor | None = None) -> Tensor:
        image = ops.cast(image, "float32")
        if self.rescale:
            image = image - ops.min(image, (1, 2, 3), keepdims=True)
            image = _divide(image, ops.max(image, (1, 2, 3), keepdims=True))
        phi = _checkerboard(image) if level_set is None else ops.cast(level_set, "float32")
        if self.steps > _MOST_UNROLLED_STEPS:
            return ops.fori_loop(0, self.steps, lambda _, phi: self._step(image, phi), phi)
        for _ in range(self.steps):
            phi = self._step(image, phi)
        return phi

    def _step(self, image: Tensor, phi: Tensor) -> Tensor:
        inside, outside = self._region_means(image, phi)
        curvature, stiffness = self._curvature(phi)
        force = self.mu * curvature + self._push(image, inside, outside)
        return phi + force / ((1 + phi * phi) / self.dt + self.mu * stiffness)

    def _region_means(self, image: Tensor, phi: Tensor) -> list[Tensor]:
        if self.soft_regions:
            inside = ops.sigmoid(phi)
            parts = [(image * region, region) for region in (inside, 1 - inside)]
        else:  # XLA sums a selection three times faster than a product
            parts = [(ops.where(region, image, 0.0), ops.cast(region, "float32")) for region in (phi > 0, phi <= 0)]
        return [_total(values) / (_total(region) + 1e-3) for values, region in parts]

    def _push(self, image: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
        """`λ2 (image - outside)² - λ1 (image - inside)² - ν`, as a polynomial, which takes fewer passes."""
        slope = 2 * (self.lambda1 * inside - self.lambda2 * outside)
        if self.lambda1 != self.lambda2:
            slope = slope + (self.lambda2 - self.lambda1) * image
        push = slope * image + (self.lambda2 * outside * outside - self.lambda1 * inside * inside - self.nu)
        return push if image.shape[-1] == 1 else ops.mean(push, -1, keepdims=True)

    def _curvature(self, phi: Tensor) -> tuple[Tensor, Tensor]:
        """The pull of the four neighbours, and the sum of their weights (Getreuer 2012, eq. 22)."""
        east = ops.concatenate([phi[:, :, 1:], phi[:, :, -1:]], 2) - phi
        west = ops.concatenate([phi[:, :, :1], phi[:, :, :-1]], 2) - phi
        south = ops.concatenate([phi[:, 1:], phi[:, -1:]], 1) - phi
        north = ops.concatenate([phi[:, :1], phi[:, :-1]], 1) - phi
        across_rows = self.eta + 0.25 * ops.square(south - north)
        across_columns = self.eta + 0.25 * ops.square(east - west)
        rises = ((east, across_rows), (west, across_rows), (south, across_columns), (north, across_columns))
        weights = [ops.rsqrt(ops.square(rise) + across) for rise, across in rises]
        pulls = [weight * rise for weight, (rise, _) in zip(weights, rises, strict=True)]
        return sum(pulls[1:], pulls[0]), sum(weights[1:], weights[0])

    def compute_output_shape(self, image_shape: Shape, level_set_shape: Shape | None = None) -> Shape:
        return (*image_shape[:3], 1)


def _total(maps: Tensor) -> Tensor:
    """The sum over each image. One axis at a time is faster in XLA."""
    return ops.sum(ops.sum(maps, 1, keepdims=True), 2, keepdims=True)


def _divide(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / ops.where(denominator > 0, denominator, 1.0)


def _checkerboard(image: Tensor) -> Tensor:
    blank = ops.zeros_like(image[..., :1])
    rows, columns = ((ops.cumsum(blank + 1, axis) - 1) * (math.pi / 5) for axis in _IMAGE_AXES)
    return ops.sin(rows) * ops.sin(columns)
