"""What an architecture hands to `Segmenter`, and the steps round it that all architectures share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import NamedTuple

import keras
import numpy as np

from kzoo.layers.base import Tensor

_IMAGENET_MEAN, _IMAGENET_STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])


class Graph(NamedTuple):
    """The symbolic tensors of one network.

    Attributes:
        logits: The last layer's output, at the image's size. Call that layer `head`, so that it can be replaced.
        gates: Attention maps in 0..1 by name, from the coarsest to the finest.
        features: The encoder's outputs, from the finest to the coarsest.
        half_logits: The logits before they were doubled in size, if they were. Objects are found faster in these.
    """

    logits: Tensor
    gates: Mapping[str, Tensor] = MappingProxyType({})
    features: Sequence[Tensor] = ()
    half_logits: Tensor | None = None


# Takes the normalised image and the number of channels that the logits need.
BuildGraph = Callable[[Tensor, int], Graph]


def normalised(image: Tensor) -> Tensor:
    """Values in 0..255, less ImageNet's mean and over its standard deviation."""
    mean, std = _IMAGENET_MEAN, _IMAGENET_STD
    if image.shape[-1] != 3:
        mean, std = mean.mean(), std.mean()
    return keras.layers.Rescaling((1 / std).tolist(), (-mean / std).tolist(), name="normalise")(image)


@contextmanager
def dtype_policy(name: str | None) -> Iterator[None]:
    """A scope in which new layers take this policy, or the global one."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
