"""The Keras model that every architecture here is."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from kzoo.layers.base import Tensor
from kzoo.losses import DiceCrossEntropy
from kzoo.metrics import Dice
from kzoo.spec import MAX_CHANNELS, MAX_CLASSES, ImageSpec, Provenance, default_channels, default_classes

if TYPE_CHECKING:
    from os import PathLike

    from kzoo.inference.keras_network import KerasNetwork
    from kzoo.inference.result import Segmentation

Network = Callable[[Tensor], tuple[Tensor, dict[str, Tensor]]]
_IMAGENET_MEAN, _IMAGENET_STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


class Segmenter(keras.Model):
    """A model from `(batch, height, width, channels)` in 0..255 to float32 probabilities of the same size.

    It returns one channel for `num_classes=1`, and a softmax over the classes otherwise, background first.
    It arrives compiled with Dice plus cross-entropy and AdamW.

    Args:
        network: Builds the logits and the named attention maps from the normalised image.
        arguments: The subclass's own arguments, for the config.
        num_classes: 1 for object against background, or the number of classes with the background.
        channels: The number of input channels.
        spec: How `segment` prepares images; see `kzoo.ImageSpec`.
        dtype: A dtype policy such as `"mixed_float16"`. Defaults to the global one.
    """

    gates_outline_the_object = False

    def __init__(
        self,
        network: Network,
        arguments: Mapping[str, Any],
        *,
        num_classes: int = 1,
        channels: int = 3,
        spec: ImageSpec | None = None,
        dtype: str | None = None,
        name: str | None = None,
        trainable: bool = True,
    ) -> None:
        for argument, value, most in (
            ("num_classes", num_classes, MAX_CLASSES),
            ("channels", channels, MAX_CHANNELS),
        ):
            if not 1 <= value <= most:
                raise ValueError(f"`{argument}` must be from 1 to {most}. Received: {argument}={value}")
        with _dtype_policy(dtype):
            image = keras.Input((None, None, channels), dtype="float32", name="image")
            logits, maps = network(_normalise(image))
            squash = "sigmoid" if num_classes == 1 else "softmax"
            probability = keras.layers.Activation(squash, dtype="float32", name="probability")(logits)
            super().__init__(inputs=image, outputs=probability, name=name, trainable=trainable)
        self.num_classes, self.channels = num_classes, channels
        self.spec = spec or ImageSpec(channels=default_channels(channels), classes=default_classes(num_classes))
        self.provenance = Provenance()
        self._state = _State({"num_classes": num_classes, "channels": channels, **arguments}, logits, maps)
        self.compile(default_optimizer(), DiceCrossEntropy(), metrics=[Dice()])

    @property
    def spec(self) -> ImageSpec:
        """How `segment` prepares images, and what the classes are called."""
        return self._spec

    @spec.setter
    def spec(self, spec: ImageSpec) -> None:
        if len(spec.channels) != self.channels or len(spec.classes) != max(self.num_classes - 1, 1):
            raise ValueError(
                f"`spec` must name {self.channels} channels and {max(self.num_classes - 1, 1)} classes. "
                f"Received: channels={spec.channels}, classes={spec.classes}"
            )
        self._spec = spec

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that shape the network."""
        return dict(self._state.arguments)

    @property
    def gate_names(self) -> list[str]:
        """The names of the attention maps, from the coarsest to the finest."""
        return list(self._state.maps)

    @property
    def own_images(self) -> list[str]:
        """Fingerprints of the user's images that `kzoo.train` trained these weights on. They are never shared."""
        return self._state.own_images

    @property
    def network(self) -> "KerasNetwork":
        """This model as `segment` and `evaluate` run it."""
        from kzoo.inference.keras_network import KerasNetwork

        self._state.network = self._state.network or KerasNetwork(self)
        return self._state.network

    def with_gates(self) -> keras.Model:
        """A second model on the same weights. It returns the logits, then each map of `gate_names` in 0..1."""
        return keras.Model(self.input, [self._state.logits, *self._state.maps.values()], name="with_gates")

    def segment(self, image: Any, **options: Any) -> "Segmentation":
        """Outlines a path or an array of any size. See `kzoo.inference.Network.segment` for the options."""
        return self.network.segment(image, **options)

    def attention_maps(self, image: Any, **options: Any) -> dict[str, np.ndarray]:
        """Each gate's map in 0..1, at the input's own resolution."""
        return self.network.attention_maps(image, **options)

    def save_to_preset(self, folder: "str | PathLike[str]", *, int8: bool = False) -> None:
        """Writes a preset folder, atomically. With `int8`, large kernels take a quarter of the space."""
        from kzoo.hub.saving import save_preset

        save_preset(self, folder, int8=int8)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every variable, by its path from the layer that this model holds it in."""
        return {
            weight.path[weight.path.index(f"{layer.name}/") :]: weight
            for layer in self.layers
            for weight in layer.weights
        }

    def vouch(self, provenance: Provenance) -> None:
        """Records that `provenance` and `spec` describe the weights as they are now."""
        self.provenance = provenance
        self._state.vouched = {"weights": self._digest(), "spec": self.spec.model_dump(mode="json")}

    def description(self) -> tuple[ImageSpec, Provenance]:
        """`spec` and `provenance`, less what was only true of the weights before they were trained further."""
        vouched = self._state.vouched
        if not vouched or vouched["weights"] == self._digest():
            return self.spec, self.provenance
        fresh = ImageSpec(classes=default_classes(self.num_classes))
        before = ImageSpec(**vouched["spec"])
        stale = (key for key in ("expects", "classes", "labels") if getattr(self.spec, key) == getattr(before, key))
        return self.spec.replace(**{key: getattr(fresh, key) for key in stale}), self.provenance.fine_tuned()

    def _digest(self) -> str:
        digest = hashlib.sha256()
        for weight in self.weights:
            digest.update(np.ascontiguousarray(weight.numpy()).data)
        return digest.hexdigest()

    def get_config(self) -> dict[str, Any]:
        return self.arguments | {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            "spec": self.spec.model_dump(mode="json"),
            "provenance": self.provenance.model_dump(mode="json"),
            "vouched": self._state.vouched,
            "frozen": [layer.name for layer in self.layers if not layer.trainable],
        }

    def get_compile_config(self) -> dict[str, Any]:
        return super().get_compile_config() | {"has_trained": bool(self.optimizer and self.optimizer.built)}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras would build the optimiser of a model that never trained, then warn that its state is missing.
        arguments = {name: value for name, value in config.items() if name != "has_trained"}
        self.compile(**keras.saving.deserialize_keras_object(arguments))
        if config["has_trained"]:
            self.optimizer.build(self.trainable_variables)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Segmenter":
        config = dict(config)
        provenance, vouched, frozen = (config.pop(key) for key in ("provenance", "vouched", "frozen"))
        config["spec"] = ImageSpec(**config["spec"])
        model = cls(**config)
        model.provenance, model._state.vouched = Provenance(**provenance), vouched
        for name in frozen:
            model.get_layer(name).trainable = False
        return model


class _State:
    """Kept in a plain object, because Keras would track and save dicts and models set as attributes."""

    def __init__(self, arguments: dict[str, Any], logits: Tensor, maps: dict[str, Tensor]) -> None:
        self.arguments, self.logits, self.maps = arguments, logits, maps
        self.vouched: dict[str, Any] = {}
        self.own_images: list[str] = []
        self.network: KerasNetwork | None = None


def default_optimizer(learning_rate: Any = 3e-4, weight_decay: float = 0.02) -> keras.Optimizer:
    optimizer = keras.optimizers.AdamW(learning_rate, weight_decay=weight_decay, global_clipnorm=1.0)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def _normalise(image: Tensor) -> Tensor:
    mean, std = _IMAGENET_MEAN, _IMAGENET_STD
    if image.shape[-1] != 3:
        mean, std = mean.mean(), std.mean()
    return keras.layers.Rescaling((1 / std).tolist(), (-mean / std).tolist(), name="normalise")(image)


@contextmanager
def _dtype_policy(name: str | None) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
