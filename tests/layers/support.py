import keras
import numpy as np
from keras import ops


def numpy(tensor):
    return ops.convert_to_numpy(tensor)


def gradient(function, values):
    """The gradient of a scalar function, by the backend's own differentiation."""
    tensor = ops.convert_to_tensor(np.float32(values))
    if keras.config.backend() == "jax":
        import jax

        return numpy(jax.jit(jax.grad(function))(tensor))
    if keras.config.backend() == "torch":
        function(tensor.requires_grad_()).backward()
        return numpy(tensor.grad)
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(tensor)
        total = function(tensor)
    return numpy(tape.gradient(total, tensor))


def assert_gradient_matches_differences(function, values, rng, step=2e-3):
    """Along random directions, so that a few evaluations check every element."""
    analytic = gradient(function, values)
    assert np.abs(analytic).max() > 0
    for _ in range(3):
        direction = np.sign(analytic) * rng.random(values.shape)
        ahead, behind = (float(numpy(function(np.float32(values + s * direction)))) for s in (step, -step))
        np.testing.assert_allclose((ahead - behind) / (2 * step), (analytic * direction).sum(), rtol=0.03)
