"""Muon (Jordan et al., 2024) for convolution kernels, with Adam for the other weights."""

from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Tensor
from long_run.precision import training_policy

_MOMENTUM = 0.9
_WIDEST = 256


class KernelMuon(keras.optimizers.AdamW):
    """Steps each kernel along its momentum with all singular values near one, so no direction is learnt slowly."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        # The first and last layers do better with Adam, and the widest would cost a CPU more than the rest of a step.
        if len(variable.shape) < 4 or min(variable.shape[2:]) < 8 or variable.shape[-1] > _WIDEST:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, _MOMENTUM * momentum + gradient)
        direction = ops.reshape(gradient + _MOMENTUM * momentum, (-1, variable.shape[-1]))
        gain = 0.2 * max(direction.shape) ** 0.5  # the size of a typical Adam step, so that one rate serves both
        self.assign_sub(variable, learning_rate * gain * ops.reshape(_orthogonalised(direction), variable.shape))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, with the paper's coefficients."""
    matrix = ops.cast(
        matrix / (ops.sqrt(ops.sum(matrix * matrix)) + 1e-12), keras.DTypePolicy(training_policy()).compute_dtype
    )
    for _ in range(5):
        gram = ops.matmul(ops.transpose(matrix), matrix)
        matrix = 3.4445 * matrix + ops.matmul(matrix, -4.7750 * gram + 2.0315 * ops.matmul(gram, gram))
    return ops.cast(matrix, "float32")
