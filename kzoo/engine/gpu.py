"""Whether Keras would run on a GPU."""

import os
import shutil
import subprocess


def keras_can_use_gpu() -> bool:
    """Whether the backend has an NVIDIA GPU. Importing it takes seconds, so it is asked only if a driver lists one."""
    return _driver_lists_gpu() and _backend_sees_gpu()


def _driver_lists_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    if not tool or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        return subprocess.run([tool, "-L"], capture_output=True, timeout=30).stdout.startswith(b"GPU")
    except (OSError, subprocess.TimeoutExpired):  # a broken driver
        return False


def _backend_sees_gpu() -> bool:
    """A CPU build of the backend, or one without its CUDA libraries, sees none."""
    import keras

    if keras.config.backend() == "tensorflow":
        import tensorflow as tf

        return bool(tf.config.get_visible_devices("GPU"))
    if keras.config.backend() == "jax":
        import jax

        try:
            return jax.default_backend() == "gpu"
        except RuntimeError:  # its CUDA plugin did not start
            return False
    if keras.config.backend() == "torch":
        import torch

        return torch.cuda.is_available()
    return False
