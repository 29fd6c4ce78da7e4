"""Differentiable distance transforms of soft masks."""

from typing import Any

from keras import ops

from kzoo.layers.base import Float32Layer, Shape, Tensor, require_positive, serializable
from kzoo.layers.nearest import MAX_DISTANCE, MAX_WIDTH, nearest_among_rows, nearest_in_row
from kzoo.layers.soft_distance import soft_distance


@serializable
class DistanceTransform(Float32Layer):
    """The distance in pixels to a mask with values in 0..1, for each channel on its own.

    By default it is exact on a hard mask, up to 8,191 pixels, where it levels off. A soft mask's edge is its
    0.5 level, placed within the pixel by the values beside it, which are also where gradients go. With no edge
    to measure from, the distance is height plus width.

    With a `radius` it is the convolution of Makaroff and Cohen (eq. 6), `-λ log(mask * exp(-d / λ))`. That
    is cheap and has gradients all over a soft mask, but only approximates a distance: it falls short by λ times
    the log of how many mask pixels are about as near. It levels off at the radius, whatever the softness.

    Args:
        signed: Whether to return a level set: positive inside the mask and negative outside.
        radius: The reach of the convolution, in pixels.
        softness: The convolution's λ.

    Example:
        >>> mask = np.float32([1, 0, 0, 0]).reshape(1, 1, 4, 1)
        >>> keras.ops.convert_to_numpy(kzoo.layers.DistanceTransform()(mask)).ravel().tolist()
        [0.0, 1.0, 2.0, 3.0]
    """

    def __init__(self, signed: bool = False, radius: int | None = None, softness: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(softness=softness, radius=1 if radius is None else radius)
        self.signed, self.radius, self.softness = signed, radius, softness

    def call(self, inputs: Tensor) -> Tensor:
        mask = ops.clip(ops.cast(inputs, "float32"), 0.0, 1.0)
        if self.signed:
            mask = ops.concatenate([1 - mask, mask], -1)
        distance = _exact(mask) if self.radius is None else soft_distance(mask, self.radius, self.softness)
        if not self.signed:
            return distance
        to_outside, to_inside = ops.split(distance, 2, -1)
        level_set = to_outside - to_inside
        return level_set if self.radius is None else ops.clip(level_set, -self.radius, self.radius)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def _exact(mask: Tensor) -> Tensor:
    """The exact distance. The search is on integers, so only the mask values that it picks carry gradients."""
    if (mask.shape[2] or 0) > MAX_WIDTH:
        raise ValueError(f"The mask must be at most {MAX_WIDTH} pixels wide. Received: shape={mask.shape}")
    batch, height, width, channels = ops.shape(mask)
    shape = height, width, batch * channels  # each channel of each image is a plane of its own
    planes = ops.reshape(ops.transpose(mask, (1, 2, 0, 3)), shape)

    along_row, column = nearest_in_row(planes > 0.5)
    squared, row = nearest_among_rows(ops.reshape(along_row * along_row, (height, width * batch * channels)))
    squared, row = ops.reshape(squared, shape), ops.reshape(row, shape)
    nearest_value = ops.take_along_axis(ops.take_along_axis(planes, column, 1), row, 0)

    # A faint nearest pixel puts the edge a little further away. In the mask or beside it, a pixel's own value does.
    distance = ops.where(squared > 1, ops.sqrt(ops.cast(squared, "float32")) + (1 - nearest_value), 1 - planes)
    without_edge = ops.cast(ops.minimum(height + width, MAX_DISTANCE), "float32")
    distance = ops.where(squared < MAX_DISTANCE**2, distance, without_edge)
    return ops.transpose(ops.reshape(distance, (height, width, batch, channels)), (2, 0, 1, 3))
