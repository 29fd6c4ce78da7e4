"""`tf.data` pipelines over a labelled folder. They feed `model.fit` on every backend."""

import contextlib
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kzoo.data.augmentation import Augmentation
from kzoo.data.labels import Labels
from kzoo.data.samples import LabelledFolder, Sample, load_folder, spec_for, training_pairs
from kzoo.errors import InputError
from kzoo.io import read_scan
from kzoo.io.atomic import AnyPath
from kzoo.io.sources import Channels
from kzoo.spec import ImageSpec

if keras.config.backend() != "tensorflow":
    with contextlib.suppress(RuntimeError):  # raised once the user's own code has started TensorFlow
        tf.config.set_visible_devices([], "GPU")  # or it takes the memory that the backend needs

Example = tuple[np.ndarray, np.ndarray]


def from_folder(
    folder: AnyPath,
    batch_size: int = 8,
    validation_split: float = 0.0,
    *,
    spec: ImageSpec | None = None,
    augment: Augmentation | bool = True,
    labels: Labels | None = None,
    group_by: str | None = None,
    channels: Channels | None = None,
    seed: int = 0,
) -> Any:
    """Reads images and masks as a shuffled, augmented `tf.data.Dataset`, or as two with a `validation_split`.

    Batches are float32 images in 0..255 and `(batch, size, size, 1)` class numbers. The last training batch
    is topped up with other images, so every batch is full. Each dataset's `spec` names the classes found.

    Args:
        folder: See `find_pairs` for the layouts.
        batch_size: Images in a batch.
        validation_split: The share to hold out. A patient's slices stay on one side.
        spec: The size, channels and scaling to prepare images by: usually `model.spec`. Defaults to 256².
        augment: An `Augmentation`, or whether to use the default one.
        labels: The mask values or colours that count as the object, such as `[2, "#ff0000"]`; or a mapping
            from class names to values; or `"all"`. By default each value but 0 is a class.
        group_by: A regular expression that finds the patient in a name, or `"image"` for no grouping. By
            default, subfolders or names that look like a patient and a slice number.
        channels: For the spec's channels by name, an index in the file, or the ending of a file's name.
        seed: Fixes the split, the order and the augmentation.

    Example:
        >>> train, validation = kzoo.data.from_folder("my_scans/", batch_size=16, validation_split=0.2)
        >>> model.fit(train, validation_data=validation, epochs=20)
    """
    pairs = training_pairs(folder, channels)
    spec = spec or spec_for(read_scan(pairs[0].image), channels)
    data = load_folder(pairs, spec, validation_split, group_by=group_by, labels=labels, channels=channels, seed=seed)
    batches = TrainingBatches(data, batch_size, augment, seed)
    # Each pass draws a new epoch, and so a new order and new augmentation.
    epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    steps = epochs.flat_map(
        lambda draw: tf.data.Dataset.range(batches.per_epoch).map(lambda i: draw * batches.per_epoch + i)
    )
    train = batches.at(steps.apply(tf.data.experimental.assert_cardinality(batches.per_epoch)))
    return (train, validation_batches(data, batch_size)) if validation_split else train


class TrainingBatches:
    """Training batches as a pure function of the step number, so that a resumed run sees the same ones.

    Args:
        object_weight: How many times likelier a sample with an object is drawn than one without.
            With 1, an epoch shows each sample once.
    """

    def __init__(
        self,
        data: LabelledFolder,
        batch_size: int,
        augment: Augmentation | bool,
        seed: int,
        object_weight: float = 1,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"`batch_size` must be at least 1. Received: {batch_size}")
        if isinstance(augment, bool):
            usual = Augmentation.for_scans() if data.are_scans else Augmentation()
            augment = usual if augment else Augmentation.none()
        self.data, self.batch_size, self.augment, self.seed = data, batch_size, augment, seed
        crops = [-(-int(np.prod(sample.mask.shape)) // data.spec.size**2) for sample in data.train]
        self._pool = np.repeat(np.arange(len(crops)), crops)
        self._odds = np.array([object_weight if data.train[i].numbers.any() else 1.0 for i in self._pool])
        self.per_epoch = -(-len(self._pool) // batch_size)
        self._order = lru_cache(4)(self._shuffled)

    def _shuffled(self, epoch: int) -> np.ndarray:
        rng, count = np.random.default_rng([self.seed, 0, epoch]), self.per_epoch * self.batch_size
        if np.ptp(self._odds):
            return rng.choice(self._pool, count, p=self._odds / self._odds.sum())
        return np.resize(rng.permutation(self._pool), count)

    def examples(self, step: int, part: slice = slice(None)) -> list[Example]:
        epoch, index = divmod(step, self.per_epoch)
        chosen = self._order(epoch)[index * self.batch_size :][: self.batch_size]
        return [self._varied(sample, step, slot) for slot, sample in list(enumerate(chosen))[part]]

    def _varied(self, sample: int, step: int, slot: int) -> Example:
        image, mask = self.data.train[sample].read()
        return self.augment(image, mask, np.random.default_rng([self.seed, 1, step, slot]), self.data.spec)

    def at(self, steps: tf.data.Dataset, part: slice = slice(None)) -> tf.data.Dataset:
        """The batches of these steps, or one process's `part` of each."""
        size = len(range(self.batch_size)[part])
        return _batched(steps, lambda step: self.examples(step, part), size, self.data.spec)


def validation_batches(data: LabelledFolder, batch_size: int) -> tf.data.Dataset:
    """The held-out samples in order, unchanged, and cut into tiles where they are larger than one."""
    size = data.spec.size
    tiles = [
        (sample, top, left)
        for sample in data.validation
        for top in range(0, sample.mask.shape[0], size)
        for left in range(0, sample.mask.shape[1], size)
    ]

    def examples(index: int) -> list[Example]:
        return [_tile(*tile, size) for tile in tiles[index * batch_size :][:batch_size]]

    return _batched(tf.data.Dataset.range(-(-len(tiles) // batch_size)), examples, None, data.spec)


def _tile(sample: Sample, top: int, left: int, size: int) -> Example:
    rows, columns = (
        np.minimum(max(min(start, side - size), 0) + np.arange(size), side - 1)
        for start, side in zip((top, left), sample.mask.shape, strict=True)
    )
    image, mask = (array[rows][:, columns] for array in sample.read())
    return image, mask


def _batched(
    steps: tf.data.Dataset,
    examples: Callable[[int], Sequence[Example]],
    batch_size: int | None,
    spec: ImageSpec,
) -> tf.data.Dataset:
    def stacked(step: np.ndarray) -> Example:
        images, masks = zip(*examples(int(step)), strict=True)
        return np.stack(images), np.stack(masks)[..., None]

    def load(step: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(stacked, [step], (tf.uint8, tf.uint8), stateful=False)
        shapes = [(batch_size, spec.size, spec.size, width) for width in (len(spec.channels), 1)]
        return tuple(tf.cast(tf.ensure_shape(a, shape), tf.float32) for a, shape in zip(arrays, shapes, strict=True))

    # Autotuning starts each epoch with one thread, and makes its end wait for the tuner's next turn.
    options = tf.data.Options()
    options.autotune.enabled = False
    dataset = steps.map(load, num_parallel_calls=min(os.cpu_count() or 1, 8), deterministic=True).prefetch(2)
    dataset = dataset.with_options(options)
    dataset.spec = spec
    return dataset


def fill_batches(dataset: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
    """Brings short batches of `(images, masks)` to `batch_size`, so that they divide among devices.

    The copies that fill a batch get a sample weight of 0, and the real images more, so its loss is unchanged.

    Example:
        >>> model.fit(kzoo.data.fill_batches(my_dataset.batch(16), 16))
    """

    def fill(images: tf.Tensor, masks: tf.Tensor) -> tuple[tf.Tensor, ...]:
        count, slots = tf.shape(images)[0], tf.range(batch_size)
        weights = tf.cast(slots < count, tf.float32) * batch_size / tf.cast(count, tf.float32)
        return tf.gather(images, slots % count), tf.gather(masks, slots % count), weights

    return dataset.map(fill)
