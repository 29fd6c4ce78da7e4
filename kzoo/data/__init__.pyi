from .augmentation import Augmentation
from .datasets import fill_batches, from_folder
from .pairing import Pair, find_pairs

__all__ = ["Augmentation", "Pair", "fill_batches", "find_pairs", "from_folder"]
