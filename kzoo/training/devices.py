"""Spreads training over the devices and machines that the backend's own engine finds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import keras

from kzoo.core.errors import TrainingError
from kzoo.models import Segmenter


@dataclass(frozen=True)
class Devices:
    """Where a run takes place.

    Attributes:
        replicas: The devices that share each batch, over all processes.
        processes: The processes in the run, one on each machine.
        rank: This process's number. Process 0 writes the files.
    """

    replicas: int = 1
    processes: int = 1
    rank: int = 0
    accelerated: bool = False

    @property
    def dtype(self) -> str:
        """The dtype policy to train in, unless the user names one."""
        return "mixed_float16" if self.accelerated else "float32"

    def share(self, batch_size: int) -> slice:
        """This process's part of each batch."""
        if batch_size % self.replicas:
            raise TrainingError(f"batch_size={batch_size} must be a multiple of the {self.replicas} devices")
        size = batch_size // self.processes
        return slice(self.rank * size, (self.rank + 1) * size)


@contextmanager
def all_devices() -> Iterator[Devices]:
    """A scope in which models train on every GPU, or on every virtual CPU device if there is none."""
    scope = {"jax": _jax_scope, "tensorflow": _tensorflow_scope, "torch": _torch_scope}[keras.config.backend()]
    yield from scope()


@contextmanager
def on_one_device(model: Segmenter, spare: Segmenter | None = None) -> Iterator[Segmenter]:
    """The model as one process can run it alone: itself or, under `keras.distribution`, a copy in `spare`."""
    distribution = keras.distribution.distribution()
    if distribution is None:
        yield model
        return
    keras.distribution.set_distribution(None)
    try:
        copy = spare or type(model).from_config(model.get_config())
        copy.set_weights(model.get_weights())
        yield copy
    finally:
        keras.distribution.set_distribution(distribution)


def _jax_scope() -> Iterator[Devices]:
    import jax

    if os.environ.get("KERAS_DISTRIBUTION_JOB_ADDRESSES") and not jax.distributed.is_initialized():
        keras.distribution.initialize()
    devices = Devices(jax.device_count(), jax.process_count(), jax.process_index(), jax.default_backend() == "gpu")
    if devices.replicas == 1:
        yield devices
        return
    # Each process loads only its own part of a batch, so there is nothing for Keras to shard.
    with keras.distribution.DataParallel(auto_shard_dataset=False).scope():
        yield devices


def _tensorflow_scope() -> Iterator[Devices]:
    import tensorflow as tf

    _refuse_several_machines()
    gpus = tf.config.list_logical_devices("GPU")
    found = gpus or tf.config.list_logical_devices("CPU")
    if len(found) == 1 or tf.distribute.has_strategy():
        yield Devices(tf.distribute.get_strategy().num_replicas_in_sync, accelerated=bool(gpus))
        return
    with _mirrored(tuple(device.name for device in found)).scope():
        yield Devices(len(found), accelerated=bool(gpus))


@cache
def _mirrored(devices: tuple[str, ...]) -> Any:
    """One for the whole process, because the collective operations of two would collide."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(list(devices))


def _torch_scope() -> Iterator[Devices]:
    import torch

    _refuse_several_machines()
    yield Devices(accelerated=torch.cuda.is_available())


def _refuse_several_machines() -> None:
    if os.environ.get("KERAS_DISTRIBUTION_JOB_ADDRESSES"):
        raise TrainingError("Training on several machines needs KERAS_BACKEND=jax")
