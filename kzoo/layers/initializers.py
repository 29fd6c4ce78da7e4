"""Initialisers that draw with NumPy, because JAX would compile its own for each shape of each model it builds.

`keras.utils.set_random_seed` seeds them.
"""

import math
from typing import Any

import numpy as np
from keras import ops

from kzoo.layers.base import Shape, Tensor


def he_normal(shape: Shape, dtype: Any = None) -> Tensor:
    """Normal values with a variance of two over the inputs, for a kernel before a ReLU."""
    spread = math.sqrt(2 / math.prod(shape[:-1]))
    return ops.convert_to_tensor(spread * _generator().standard_normal(shape, np.float32), dtype)


def glorot_uniform(shape: Shape, dtype: Any = None) -> Tensor:
    """Uniform values with a variance of two over the inputs plus the outputs."""
    limit = math.sqrt(6 / (math.prod(shape[:-2]) * (shape[-2] + shape[-1])))
    return ops.convert_to_tensor(_generator().uniform(-limit, limit, shape).astype(np.float32), dtype)


def _generator() -> np.random.Generator:
    return np.random.default_rng(np.random.randint(2**31))
