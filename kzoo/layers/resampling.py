"""Layers that move between resolutions at any image size, odd ones included."""

from typing import Any

from keras import ops

from kzoo.layers.base import Layer, Shape, Tensor, resize, resize_like, same_size, serializable


@serializable
class UpsampleTo(Layer):
    """Undoes a stride of two: doubles `maps` and trims them to the size of `reference`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)

    def call(self, maps: Tensor, reference: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(maps)
        doubled = resize(maps, (2 * height, 2 * width))
        if not same_size(doubled, reference):
            _, height, width, _ = ops.shape(reference)
            doubled = doubled[:, :height, :width]
        return doubled

    def compute_output_shape(self, maps_shape: Shape, reference_shape: Shape) -> Shape:
        return (*reference_shape[:3], maps_shape[-1])


@serializable
class ResizeTo(UpsampleTo):
    """Stretches `maps` bilinearly to the size of `reference`."""

    def call(self, maps: Tensor, reference: Tensor) -> Tensor:
        return resize_like(maps, reference)


@serializable
class Shrink(Layer):
    """Resizes bilinearly to `percent` of each side, rounded up."""

    def __init__(self, percent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.percent = percent

    def _shrunk(self, side: Any) -> Any:
        return None if side is None else (side * self.percent + 99) // 100

    def call(self, inputs: Tensor) -> Tensor:
        return resize(inputs, tuple(self._shrunk(side) for side in ops.shape(inputs)[1:3]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], *map(self._shrunk, input_shape[1:3]), input_shape[3])
