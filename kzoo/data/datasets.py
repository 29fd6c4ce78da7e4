"""The loader's batches as `tf.data` datasets. They feed `model.fit` on every backend."""

import contextlib
from typing import Any

import keras

from kzoo.core.spec import ImageSpec
from kzoo.data.augmentation import Augmentation
from kzoo.data.batches import TrainingBatches, ValidationBatches
from kzoo.data.labels import Labels
from kzoo.data.object_masks import holds_objects, spec_for_objects
from kzoo.data.pairing import Folder, Ignore, pairs_in, training_pairs
from kzoo.data.prefetching import usable_cores
from kzoo.data.samples import load_folder, spec_for
from kzoo.io.sources import Channels


def from_folder(
    folder: Folder,
    batch_size: int = 8,
    validation_split: float = 0.0,
    *,
    spec: ImageSpec | None = None,
    augment: Augmentation | bool = True,
    labels: Labels | None = None,
    ignore: Ignore = (),
    sparse: bool = False,
    group_by: str | None = None,
    channels: Channels | None = None,
    seed: int = 0,
) -> Any:
    """Reads images and masks as a shuffled, augmented `tf.data.Dataset`, or as two with a `validation_split`.

    Batches are float32 images in 0..255 and `(batch, size, size, 1)` class numbers. The last training batch
    is topped up with other images, so every batch is full. Each dataset's `spec` names the classes found.
    It needs TensorFlow on every backend; `kzoo.train` does not.

    Args:
        folder: Images with masks or outlines, in a layout that `find_pairs` knows; or the pairs that it found.
        batch_size: Images in a batch.
        validation_split: The share to hold out. A patient's slices stay on one side. A folder's own validation
            set is held out instead, and its test set is never read.
        spec: The size, channels and scaling to prepare images by: usually `model.spec`. Defaults to 256².
        augment: An `Augmentation`, or whether to use the default one.
        labels: The mask values or colours that count as the object, such as `[2, "#ff0000"]`; or a mapping
            from class names to values; or `"all"`; or `"classes"` for a class of each value but 0. That is the
            default, unless the values may mean something else. With `"objects"`, or a spec for them, masks are
            label images, and batches hold the targets that such a model learns. Outlines are picked by their
            classes' names.
        ignore: The mask values of pixels that nobody has labelled. Batches then end in a weight for each pixel.
        sparse: Whether only painted or outlined pixels count. In a mask, 1 then paints the background.
        group_by: A regular expression that finds the patient in a name, `"folder"`, or `"image"` for no
            grouping. By default, a patient number, or else the first subfolder or number that tells files apart.
        channels: For the spec's channels by name, an index in the file, or the ending of a file's name.
        seed: Fixes the split, the order and the augmentation.

    Example:
        >>> train, validation = kzoo.data.from_folder("my_scans/", validation_split=0.2, spec=model.spec)
        >>> history = model.fit(train, validation_data=validation, epochs=20, verbose=0)
    """
    tf = _tensorflow()
    pairs = training_pairs(pairs_in(folder, channels, labels=labels, ignore=ignore, sparse=sparse))
    has_objects = labels == "objects" or (spec is None and holds_objects(pairs, labels))
    spec = spec or spec_for(pairs[0].image, channels)
    if has_objects:
        spec = spec_for_objects(spec)
    data = load_folder(pairs, spec, validation_split, group_by=group_by, labels=labels, channels=channels, seed=seed)
    batches = TrainingBatches(data, batch_size, augment, seed)
    # Each pass draws a new epoch, and so a new order and new augmentation.
    epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    steps = epochs.flat_map(
        lambda draw: tf.data.Dataset.range(batches.per_epoch).map(lambda i: draw * batches.per_epoch + i)
    )
    train = _dataset(batches, steps.apply(tf.data.experimental.assert_cardinality(batches.per_epoch)), batch_size)
    if not validation_split:
        return train
    validation = ValidationBatches(data, batch_size)
    return train, _dataset(validation, tf.data.Dataset.range(validation.per_epoch), batch_size=None)


def fill_batches(dataset: Any, batch_size: int) -> Any:
    """Brings short batches of `(images, masks)` to `batch_size`, so that they divide among devices.

    The copies that fill a batch get a sample weight of 0, and the real images more, so its loss is unchanged.

    Example:
        >>> three_images = kzoo.data.from_folder("my_scans/", batch_size=3)
        >>> images, masks, weights = next(kzoo.data.fill_batches(three_images, 6).as_numpy_iterator())
        >>> weights.tolist()
        [2.0, 2.0, 2.0, 0.0, 0.0, 0.0]
    """
    tf = _tensorflow()

    def fill(images: Any, masks: Any) -> tuple[Any, ...]:
        count, slots = tf.shape(images)[0], tf.range(batch_size)
        weights = tf.cast(slots < count, tf.float32) * batch_size / tf.cast(count, tf.float32)
        return tf.gather(images, slots % count), tf.gather(masks, slots % count), weights

    return dataset.map(fill)


def _dataset(batches: TrainingBatches | ValidationBatches, steps: Any, batch_size: int | None) -> Any:
    tf = _tensorflow()
    first = batches.at(0, slice(1))  # one example tells the types and shapes

    def load(step: Any) -> tuple[Any, ...]:
        types = [tf.as_dtype(array.dtype) for array in first]
        loaded = tf.numpy_function(lambda step: batches.at(int(step)), [step], types, stateful=False)
        return tuple(
            tf.cast(tf.ensure_shape(tensor, (batch_size, *array.shape[1:])), tf.float32)
            for tensor, array in zip(loaded, first, strict=True)
        )

    # Autotuning starts each epoch with one thread, and makes its end wait for the tuner's next turn.
    options = tf.data.Options()
    options.autotune.enabled = False
    dataset = steps.map(load, num_parallel_calls=min(usable_cores(), 8), deterministic=True).prefetch(2)
    dataset = dataset.with_options(options)
    dataset.spec = batches.data.spec
    return dataset


def _tensorflow() -> Any:
    """TensorFlow, set to leave the GPU's memory to the backend if that is another one."""
    try:
        import tensorflow as tf
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "`from_folder` and `fill_batches` make tf.data datasets, which need TensorFlow. "
            "Run `pip install tensorflow-cpu`, or use `kzoo.train`, which needs only JAX or PyTorch."
        ) from error
    if keras.config.backend() != "tensorflow":
        # With growth, TensorFlow takes memory only as it needs it, and the user's own code still sees the GPUs.
        # It refuses once it has started, or where the user has set a limit. Their choice then stands.
        with contextlib.suppress(RuntimeError, ValueError):
            for gpu in tf.config.get_visible_devices("GPU"):
                tf.config.experimental.set_memory_growth(gpu, True)
    return tf
