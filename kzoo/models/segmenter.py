"""The Keras model that every architecture here is."""

from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Annotated, Any, Self

import keras
import numpy as np
from pydantic import Field

from kzoo.core.spec import MAX_CHANNELS, MAX_CLASSES, ImageSpec, Provenance, default_channels, default_classes
from kzoo.inference.keras_network import KerasNetwork
from kzoo.inference.result import Segmentation
from kzoo.models.arguments import checked_arguments
from kzoo.models.fitting import FittingModel
from kzoo.models.graph import BuildGraph, Graph, dtype_policy, normalised
from kzoo.models.imagenet import without_downloads
from kzoo.models.lineage import Lineage
from kzoo.tasks import task_of


@dataclass(eq=False)
class _Parts:
    """Kept in a plain object, because Keras would track and save dicts and models set as attributes."""

    arguments: dict[str, Any]
    graph: Graph = field(init=False)
    encoder: keras.Model | None = None
    network: KerasNetwork | None = None


class Segmenter(FittingModel):
    """A model from `(batch, height, width, channels)` in 0..255 to float32 probabilities of the same size.

    It returns one channel for `num_classes=1`, and a softmax over the classes otherwise, background first.
    It arrives compiled with Dice plus cross-entropy and AdamW.

    To add an architecture, register a subclass with Keras and pass its `**kwargs` on. A preset records the
    subclass's arguments, which must be numbers, short texts or lists of them, and checks them by their annotations.

    Args:
        build_graph: Makes a `Graph` from the normalised image and the number of output channels.
        num_classes: 1 for object against background, or the number of classes with the background.
        channels: The number of input channels.
        spec: How `segment` prepares images; see `kzoo.ImageSpec`.
        dtype: A dtype policy such as `"mixed_float16"`. Defaults to the global one.

    Example:
        >>> @keras.saving.register_keras_serializable("my_lab")
        ... class Shallow(kzoo.models.Segmenter):
        ...     def __init__(self, width: int = 8, **kwargs):
        ...         def build_graph(image, outputs):
        ...             features = keras.layers.Conv2D(width, 5, padding="same", activation="relu")(image)
        ...             return kzoo.models.Graph(keras.layers.Conv2D(outputs, 1, name="head")(features))
        ...
        ...         super().__init__(build_graph, **kwargs)
        >>> Shallow(width=4).save_to_preset("shallow")
        >>> kzoo.from_preset("shallow").arguments
        {'width': 4}
    """

    gates_outline_the_object = False
    _parts: _Parts

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Here, so that a subclass's own arguments are seen too.
        model = super().__new__(cls)
        model._parts = _Parts(checked_arguments(cls, args, kwargs))
        return model

    def __init__(
        self,
        build_graph: BuildGraph,
        *,
        num_classes: Annotated[int, Field(ge=1, le=MAX_CLASSES)] = 1,
        channels: Annotated[int, Field(ge=1, le=MAX_CHANNELS)] = 3,
        spec: ImageSpec | None = None,
        dtype: str | None = None,
        name: str | None = None,
        trainable: bool = True,
    ) -> None:
        spec = spec or ImageSpec(channels=default_channels(channels), classes=default_classes(num_classes))
        task = task_of(spec)
        with dtype_policy(dtype):
            image = keras.Input((None, None, channels), dtype="float32", name="image")
            graph = build_graph(normalised(image), sum(task.heads(num_classes).values()))
            super().__init__(inputs=image, outputs=task.activation(num_classes)(graph.logits), name=name)
        if not trainable:  # passing True on would thaw a frozen backbone
            self.trainable = False
        self.num_classes, self.channels, self._parts.graph = num_classes, channels, graph
        self.spec, self.lineage = spec, Lineage()
        self.compile_for(task)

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
        if spec.task != getattr(self, "_spec", spec).task:
            raise ValueError(f"A model keeps its task. Build one with `spec=` for the task {spec.task!r}.")
        self._spec = spec

    @property
    def provenance(self) -> Provenance:
        """What the weights saw, under what terms, and how well they do."""
        return self.lineage.provenance

    @provenance.setter
    def provenance(self, provenance: Provenance) -> None:
        self.lineage.provenance = provenance

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that shape the network."""
        return dict(self._parts.arguments)

    @property
    def encoder(self) -> keras.Model:
        """The layers from the image to the encoder's feature maps, on the same weights.

        Example:
            >>> model = kzoo.models.UNet(widths=(4, 8))
            >>> model.encoder.trainable = False
            >>> any(weight.path.startswith("down") for weight in model.trainable_weights)
            False
        """
        if not self._parts.graph.features:
            raise ValueError(f"{type(self).__name__} has no encoder, because its `Graph` names no features")
        if self._parts.encoder is None:
            self._parts.encoder = encoder = keras.Model(self.input, list(self._parts.graph.features), name="encoder")
            if not encoder.trainable_weights:  # frozen before it was saved
                encoder.trainable = False
        return self._parts.encoder

    @property
    def gate_names(self) -> list[str]:
        """The names of the attention maps, from the coarsest to the finest."""
        return list(self._parts.graph.gates)

    def with_gates(self) -> keras.Model:
        """A second model on the same weights. It returns the logits, then each map of `gate_names` in 0..1."""
        graph = self._parts.graph
        return keras.Model(self.input, [graph.logits, *graph.gates.values()], name="with_gates")

    @property
    def stride(self) -> int:
        """How many pixels lie between two logits of `with_features`."""
        return 2 if self._parts.graph.half_logits is not None and task_of(self.spec).numbers_objects else 1

    def with_features(self) -> keras.Model:
        """What `segment` runs: `with_gates` at its `stride`, and last the mean of each of the encoder's channels."""
        graph = self._parts.graph
        logits = graph.half_logits if self.stride == 2 else graph.logits
        pool = partial(keras.layers.GlobalAveragePooling2D, data_format="channels_last", dtype="float32")
        means = [keras.ops.concatenate([pool()(level) for level in graph.features], -1)] if graph.features else []
        return keras.Model(self.input, [logits, *graph.gates.values(), *means], name="with_features")

    @property
    def network(self) -> KerasNetwork:
        """This model as `segment` and `evaluate` run it."""
        self._parts.network = self._parts.network or KerasNetwork(self)
        return self._parts.network

    def segment(self, image: Any, **options: Any) -> Segmentation:
        """Outlines a path or an array of any size. See `kzoo.inference.Network.segment` for the options."""
        return self.network.segment(image, **options)

    def attention_maps(self, image: Any, **options: Any) -> dict[str, np.ndarray]:
        """Each gate's map in 0..1, at the input's own resolution."""
        return self.network.attention_maps(image, **options)

    def save_to_preset(self, folder: str | PathLike[str], *, int8: bool = False) -> None:
        """Writes a preset folder, atomically. With `int8`, large kernels take a quarter of the space."""
        from kzoo.hub.saving import save_preset

        save_preset(self, folder, int8=int8)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every variable, by a name that is the same each time that the model is built."""
        named, is_built_in = {}, keras.saving.get_registered_name(type(self)).startswith("kzoo>")
        for position, layer in enumerate(layer for layer in self.layers if layer.weights):
            # Keras numbers unnamed layers anew in each process, so other people's go by their position.
            has_firm_names = is_built_in and not isinstance(layer, keras.Model)
            for index, weight in enumerate(layer.weights):
                if has_firm_names:
                    named[weight.path[weight.path.index(f"{layer.name}/") :]] = weight
                else:
                    named[f"{'head' if layer.name == 'head' else position}/{index}"] = weight
        return named

    def get_config(self) -> dict[str, Any]:
        return keras.saving.serialize_keras_object(self.arguments) | {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            "spec": self.spec.model_dump(mode="json"),
            "provenance": self.provenance.model_dump(mode="json"),
            "vouched": self.lineage.described,  # the key that saved files have
            "frozen": [position for position, layer in enumerate(self.layers) if not layer.trainable],
            "has_trained": bool(self.optimizer and self.optimizer.built),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        provenance, described, frozen = (config.pop(key) for key in ("provenance", "vouched", "frozen"))
        spec, has_trained = ImageSpec(**config.pop("spec")), config.pop("has_trained", False)
        with without_downloads():
            model = cls(**{name: keras.saving.deserialize_keras_object(one) for name, one in config.items()}, spec=spec)
        model.lineage, model.had_trained = Lineage(Provenance(**provenance), described=described), has_trained
        for which in frozen:  # version 1 names them
            (model.get_layer(which) if isinstance(which, str) else model.layers[which]).trainable = False
        return model
