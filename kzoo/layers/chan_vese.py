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
        >>> image = np.zeros((1, 16, 16, 1), "float32")
        >>> image[:, 4:12, 4:12] = 1
        >>> start = np.roll(image, 2, axis=1) - 0.5  # two rows too low
        >>> level_set = kzoo.layers.ChanVese(steps=50)(image, start)
        >>> np.array_equal(keras.ops.convert_to_numpy(level_set) > 0, image)
        True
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
        """`phi + (μ pull + push) / (μ stiffness + (1 + phi²) / dt)`.

        Here and below, `+=` and the like work in place on PyTorch, where a new array costs more than the arithmetic.
        """
        force, resistance = self._curvature(phi)
        force *= self.mu
        force += self._push(image, *self._region_means(image, phi))
        resistance *= self.mu * self.dt
        resistance += phi * phi
        resistance += 1
        force /= resistance
        force *= self.dt
        force += phi
        return force

    def _region_means(self, image: Tensor, phi: Tensor) -> list[Tensor]:
        inside = ops.sigmoid(phi) if self.soft_regions else ops.cast(phi > 0, "float32")
        # Columns are summed first. Their sums are small enough that the outside can be had by subtraction.
        area, total, whole = (ops.sum(maps, 1, keepdims=True) for maps in (inside, image * inside, image))
        height = ops.cast(ops.shape(image)[1], "float32")
        return [_mean(total, area), _mean(whole - total, height - area)]

    def _push(self, image: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
        """`λ2 (image - outside)² - λ1 (image - inside)² - ν`, as a polynomial, which takes fewer passes."""
        slope = 2 * (self.lambda1 * inside - self.lambda2 * outside)
        if self.lambda1 != self.lambda2:
            slope = slope + (self.lambda2 - self.lambda1) * image
        push = slope * image
        push += self.lambda2 * outside * outside - self.lambda1 * inside * inside - self.nu
        return push if image.shape[-1] == 1 else ops.mean(push, -1, keepdims=True)

    def _curvature(self, phi: Tensor) -> tuple[Tensor, Tensor]:
        """The pull of the four neighbours, and their stiffness: the sum of their weights (Getreuer 2012, eq. 22)."""
        rightward, downward = _rises(phi)
        east, west, south, north = rightward[:, :, 1:], rightward[:, :, :-1], downward[:, 1:], downward[:, :-1]
        pull, stiffness = self._pull_along_axis(east, west, south + north)
        vertical_pull, vertical_stiffness = self._pull_along_axis(south, north, east + west)
        pull += vertical_pull
        stiffness += vertical_stiffness
        return pull, stiffness

    def _pull_along_axis(self, ahead: Tensor, behind: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
        """Two neighbours' share, from the rises on each side of a pixel and the rise over two pixels across them."""
        across = across * across
        across *= 0.25
        across += self.eta
        weight_ahead, weight_behind = _weight(ahead, across), _weight(behind, across)
        pull = ahead * weight_ahead
        pull -= behind * weight_behind
        return pull, weight_ahead + weight_behind

    def compute_output_shape(self, image_shape: Shape, level_set_shape: Shape | None = None) -> Shape:
        return (*image_shape[:3], 1)


def _rises(phi: Tensor) -> tuple[Tensor, Tensor]:
    """The rise from each pixel to the next, rightward and downward, with a zero across each border."""
    wide = ops.concatenate([phi[:, :, :1], phi, phi[:, :, -1:]], 2)
    tall = ops.concatenate([phi[:, :1], phi, phi[:, -1:]], 1)
    return wide[:, :, 1:] - wide[:, :, :-1], tall[:, 1:] - tall[:, :-1]


def _weight(rise: Tensor, squared_across: Tensor) -> Tensor:
    """One over the level set's slope between a pixel and a neighbour."""
    squared_slope = rise * rise
    squared_slope += squared_across
    return ops.rsqrt(squared_slope)


def _mean(column_totals: Tensor, column_areas: Tensor) -> Tensor:
    """A region's mean in each image. An empty region's is zero, whatever rounding has left in its total."""
    total, area = ops.sum(column_totals, 2, keepdims=True), ops.sum(column_areas, 2, keepdims=True)
    return ops.where(area > 0, total / (area + 1e-3), 0.0)


def _divide(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / ops.where(denominator > 0, denominator, 1.0)


def _checkerboard(image: Tensor) -> Tensor:
    blank = ops.zeros_like(image[..., :1])
    rows, columns = ((ops.cumsum(blank + 1, axis) - 1) * (math.pi / 5) for axis in _IMAGE_AXES)
    return ops.sin(rows) * ops.sin(columns)
