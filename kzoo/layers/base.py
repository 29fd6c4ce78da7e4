"""What kzoo's layers share: their config, argument checks and access to attention maps."""

import inspect
from types import SimpleNamespace
from typing import Any, Self

import keras
from keras import ops

type Tensor = Any
type Shape = tuple[Any, ...]

serializable = keras.saving.register_keras_serializable(package="kzoo")


def require_positive(**arguments: float) -> None:
    """Raises a `ValueError` that names the first argument that is not above zero."""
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


def resize(maps: Tensor, size: Shape) -> Tensor:
    """`maps` stretched bilinearly to `(height, width)`, in their own dtype."""
    # Under XLA, TensorFlow returns the gradient of a float16 resize as float32, and the next operation refuses it.
    resized = ops.image.resize(ops.cast(maps, "float32"), size, data_format="channels_last")
    return ops.cast(resized, maps.dtype)


def resize_like(maps: Tensor, reference: Tensor) -> Tensor:
    """`maps` at the height and width of `reference`."""
    return maps if same_size(maps, reference) else resize(maps, ops.shape(reference)[1:3])


class Layer(keras.layers.Layer):
    """A layer whose config is the arguments that it was made with, so that no subclass needs a `get_config`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        layer = super().__new__(cls, *args, **kwargs)
        # Not a dict, because Keras would track and save the layers in one.
        layer._made_with = SimpleNamespace(**arguments_by_name(cls, args, kwargs))
        return layer

    def get_config(self) -> dict[str, Any]:
        config = vars(self._made_with) | super().get_config()
        if inspect.getfullargspec(type(self).__init__).varkw:
            return config
        return {name: config[name] for name in vars(self._made_with)}  # it would refuse `name` and `dtype`


def arguments_by_name(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A constructor's arguments as keywords, with its defaults."""
    constructors = [vars(owner)["__init__"] for owner in cls.__mro__ if "__init__" in vars(owner)]
    parameters = inspect.signature(constructors[0]).parameters.values()
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    # What a subclass takes as `*args` gets its names from the parent's constructor.
    names = (name for constructor in constructors for name in inspect.getfullargspec(constructor).args[1:])
    return defaults | dict(zip(names, args, strict=False)) | kwargs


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
        if not self.attention.built:  # one made from a config is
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
