"""What kzoo's layers share: their config, argument checks and access to attention maps."""

import inspect
from typing import Any, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[Any, ...]

serializable = keras.saving.register_keras_serializable(package="kzoo")


def require_positive(**arguments: float) -> None:
    for name, value in arguments.items():
        if not value > 0:
            raise ValueError(f"`{name}` must be positive. Received: {name}={value}")


def built(layer: keras.Layer, input_shape: Shape | list[Shape]) -> keras.Layer:
    """Builds a child at once: one that waits for its first call has no weights to load into."""
    layer.build(input_shape)
    return layer


def same_size(maps: Tensor, reference: Tensor) -> bool:
    """Whether their heights and widths are known, and equal."""
    size = tuple(reference.shape[1:3])
    return all(isinstance(side, int) for side in size) and tuple(maps.shape[1:3]) == size


def resize_like(maps: Tensor, reference: Tensor) -> Tensor:
    """`maps` at the height and width of `reference`."""
    if same_size(maps, reference):
        return maps
    size = ops.shape(reference)[1:3]
    return ops.cast(ops.image.resize(maps, size, data_format="channels_last"), maps.dtype)


class Layer(keras.layers.Layer):
    """A layer whose config is its constructor's arguments, each kept in an attribute of the same name."""

    def get_config(self) -> dict[str, Any]:
        arguments = list(inspect.signature(type(self).__init__).parameters)[1:-1]
        return super().get_config() | {name: getattr(self, name) for name in arguments}


class Float32Layer(Layer):
    """A layer that computes in float32 under any policy, because its sums overflow in float16."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})


class Attention(Layer):
    """A layer that weighs features by a spatial map. `attend` returns that map as well."""

    def attend(self, inputs: Any, training: bool | None = None) -> tuple[Tensor, Tensor]:
        """The layer's output, and its `(batch, height, width, 1)` map in 0..1."""
        raise NotImplementedError

    def call(self, inputs: Any, training: bool | None = None) -> Tensor:
        return self.attend(inputs, training=training)[0]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


@serializable
class WithMap(Layer):
    """Makes an attention layer's map a second output, so that a functional model can reach it."""

    def __init__(self, attention: Attention, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.attention = attention

    def build(self, input_shape: Shape) -> None:
        self.attention.build(input_shape)

    def call(self, inputs: Any, training: bool | None = None) -> tuple[Tensor, Tensor]:
        features, weights = self.attention.attend(inputs, training=training)
        return features, ops.cast(weights, "float32")

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> tuple[Tensor, Tensor]:
        shape = keras.tree.flatten(inputs)[0].shape
        return keras.KerasTensor(shape, self.compute_dtype), keras.KerasTensor((*shape[:3], 1), "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"attention": keras.layers.serialize(self.attention)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "WithMap":
        return cls(**config | {"attention": keras.layers.deserialize(config["attention"])})
