"""Hands the loader's batches to `fit`, in the same way on every backend."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import numpy as np

from kzoo.data.prefetching import in_processes, prefetched, spare_cores, usable_cores

_MOST_THREADS = 8  # more only wait for the GIL


class _Feed(keras.utils.PyDataset):
    def __init__(self, get: Callable[[int], Any], count: int) -> None:
        super().__init__()
        self._get, self._count = get, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        return self._get(index)


@contextmanager
def feed(
    load: Callable[[int], tuple[np.ndarray, ...]], steps: range, outputs: int, processes: int = 0
) -> Iterator[keras.utils.PyDataset]:
    """The batches of `steps`, loaded ahead, for `fit`. They keep their types until they are on the device.

    Args:
        load: From a step to its images, its targets and perhaps its sample weights.
        outputs: How many outputs the model has. Each gets the same targets and weights.
        processes: How many worker processes load them. With 0, threads do.
    """
    with ExitStack() as stack:
        if processes:
            load = stack.enter_context(in_processes(load, processes))

        def for_keras(step: int) -> tuple[Any, ...]:
            images, *rest = load(step)
            if keras.config.backend() == "torch":  # which would otherwise copy to the GPU between steps
                images, *rest = map(keras.ops.convert_to_tensor, (images, *rest))
            return images, *((part,) * outputs if outputs > 1 else part for part in rest)

        threads = processes or min(usable_cores(), _MOST_THREADS)
        yield _Feed(stack.enter_context(prefetched(for_keras, steps, threads)), len(steps))


def loading_processes(accelerated: bool) -> int:
    """How many processes should load training batches. Only a GPU takes them faster than threads make them."""
    return spare_cores() if accelerated and sys.platform == "linux" and spare_cores() > 1 else 0
