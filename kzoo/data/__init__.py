"""Turns a folder of images and masks into training data."""

from typing import TYPE_CHECKING

from kzoo._lazy import lazy_attributes

if TYPE_CHECKING:
    from kzoo.data.augmentation import Augmentation
    from kzoo.data.datasets import fill_batches, from_folder
    from kzoo.data.pairing import Pair, find_pairs

__all__ = ["Augmentation", "Pair", "fill_batches", "find_pairs", "from_folder"]
# Lazy, so that evaluation can pair files without loading TensorFlow.
__getattr__ = lazy_attributes(
    __name__,
    {
        "Augmentation": "augmentation",
        "Pair": "pairing",
        "fill_batches": "datasets",
        "find_pairs": "pairing",
        "from_folder": "datasets",
    },
)
