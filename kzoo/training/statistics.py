"""Stops batch normalisation from following each batch, part of the way through a run."""

from typing import Any

import keras

from kzoo.layers import CBAM
from kzoo.layers.convolution import ConvNorm
from kzoo.models import Segmenter


def conv_norms(model: Segmenter) -> list[ConvNorm]:
    """The normalised convolutions of kzoo's own layers."""
    found = []
    for layer in model.layers:
        block = getattr(layer, "attention", layer)
        found += [block.first, block.second] if isinstance(block, CBAM) else [block]
    return [layer for layer in found if isinstance(layer, ConvNorm)]


def follow_batches(model: Segmenter, follows: bool) -> None:
    """Sets whether training steps that are traced from now on normalise by their own batch."""
    for layer in conv_norms(model):
        layer.follows_batches = follows


class FixedStatistics(keras.callbacks.Callback):
    """From an epoch on, trains with the means and variances that inference will use.

    A few small crops have other statistics than whole images, and a network learns to lean on them. A step without
    them also takes a quarter less time on a CPU.
    """

    def __init__(self, segmenter: Segmenter, from_epoch: int) -> None:
        super().__init__()
        self._segmenter, self._from_epoch, self._is_fixed = segmenter, from_epoch, False

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Fixes them, once it is time."""
        if epoch >= self._from_epoch and not self._is_fixed:
            self._is_fixed = True
            follow_batches(self._segmenter, False)
            self.model.make_train_function(force=True)

    def on_train_end(self, logs: Any = None) -> None:
        """Leaves the model as it was found."""
        follow_batches(self._segmenter, True)
