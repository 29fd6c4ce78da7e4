"""The optimiser that models arrive with, and loss scaling that is safe on several TensorFlow replicas.

Keras looks for an overflow in the first replica's gradients alone, and then adds the other replicas' to them.
"""

from typing import Any

import keras
from keras import ops

from kzoo.layers.base import Tensor, serializable


def default_optimizer(learning_rate: Any = 3e-4, weight_decay: float = 0.02) -> keras.Optimizer:
    """AdamW with clipped gradients, and no decay of biases or normalisations."""
    # Keras swaps in its faster PyTorch version only for the class itself, not for a subclass.
    adamw = ReplicatedAdamW if _is_replicated() else keras.optimizers.AdamW
    optimizer = adamw(learning_rate, weight_decay=weight_decay, global_clipnorm=1.0)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer


def watching_every_replica(optimizer: keras.Optimizer | None) -> keras.Optimizer | None:
    """Replaces a new `LossScaleOptimizer` where there are several replicas. Any other optimiser is returned as is."""
    if type(optimizer) is not keras.optimizers.LossScaleOptimizer or not _is_replicated():
        return optimizer
    scaler: Any = optimizer
    if scaler.built:  # it holds a run's state
        return scaler
    return ReplicatedLossScale(scaler.inner_optimizer, scaler.initial_scale, scaler.dynamic_growth_steps, scaler.name)


@serializable
class ReplicatedLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips the step and halves the loss scale when any replica's gradients overflow."""

    def check_finite(self, grads: list[Tensor]) -> Tensor:
        return _finite_on_every_replica(grads) if _is_replicated() else super().check_finite(grads)


@serializable
class ReplicatedAdamW(keras.optimizers.AdamW):
    """Skips the step when any replica's gradients overflow, so that it is safe in Keras's own loss scaling too."""

    def apply(self, grads: list[Tensor], trainable_variables: list[keras.Variable] | None = None) -> None:
        step = super().apply
        if not _is_replicated():
            return step(grads, trainable_variables)
        import tensorflow as tf

        if not self.built:  # variables cannot be made inside a condition
            self.build(trainable_variables)

        def step_if_finite(strategy: Any, finite: Tensor, grads: list[Tensor]) -> None:
            def step_all() -> None:
                strategy.extended.call_for_each_replica(lambda own: step(own, trainable_variables), args=(grads,))

            ops.cond(strategy.experimental_local_results(finite)[0], step_all, lambda: None)

        # The step joins the replicas, which TensorFlow allows only in a condition that they all share.
        tf.distribute.get_replica_context().merge_call(step_if_finite, args=(_finite_on_every_replica(grads), grads))


def _is_replicated() -> bool:
    """Whether this is the scope of a TensorFlow strategy with several replicas."""
    if keras.config.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync > 1


def _finite_on_every_replica(grads: list[Tensor]) -> Tensor:
    """Whether all gradients are finite. Each replica calls it with its own, and all get the same answer."""
    import tensorflow as tf

    finite = ops.all(ops.stack([ops.all(ops.isfinite(grad)) for grad in grads if grad is not None]))
    overflows = tf.distribute.get_replica_context().all_reduce("SUM", 1 - ops.cast(finite, "float32"))
    return ops.equal(overflows, 0)
