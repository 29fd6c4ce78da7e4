"""The one loader: NumPy batches from a labelled folder, each a pure function of the seed and its number.

Worker processes import this module, so it imports no Keras and its objects can be pickled.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kzoo.core.errors import InputError, listing
from kzoo.core.messages import log
from kzoo.data.augmentation import Augmentation
from kzoo.data.legend import IGNORED
from kzoo.data.samples import LabelledFolder, Sample
from kzoo.tasks import task_of

Batch = tuple[np.ndarray, ...]  # uint8 images, targets of any type and, for part-labelled data, each pixel's weight
_LEAST_LABELLED_SHARE = 0.01


class Tile(NamedTuple):
    """A square of a sample, by its corner."""

    sample: Sample
    top: int
    left: int


class TrainingBatches:
    """Shuffled and augmented batches. A step's batch never changes, so a resumed run sees the same ones.

    Args:
        object_weight: How many times likelier a sample with an object is drawn than one without.
            With 1, an epoch shows each sample once.
        crop: The side of the examples, if that is to be less than the spec's size.
        on_object: The share of those that are placed over an object.
        is_mild: Whether the usual augmentation is that for a short run.
    """

    def __init__(
        self,
        data: LabelledFolder,
        batch_size: int,
        augment: Augmentation | Mapping[str, float] | bool,
        seed: int,
        object_weight: float = 1,
        crop: int | None = None,
        on_object: float | None = None,
        is_mild: bool = False,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"`batch_size` must be at least 1. Received: {batch_size}")
        if isinstance(augment, bool):
            augment = _usual_augmentation(data, is_mild) if augment else Augmentation.none()
        elif isinstance(augment, Mapping):
            if unknown := augment.keys() - (known := Augmentation.__dataclass_fields__.keys()):
                raise InputError(f"There is no augmentation {listing(unknown)}. Choose from {listing(known, 20)}.")
            augment = replace(_usual_augmentation(data, is_mild), **augment)
        self.data, self.batch_size, self.augment, self.seed = data, batch_size, augment, seed
        self._on_object = on_object or 0
        self.spec = data.spec.replace(size=min(crop, data.spec.size)) if crop else data.spec
        crops = [-(-int(np.prod(sample.mask.shape)) // self.spec.size**2) for sample in data.train]
        self._pool = np.repeat(np.arange(len(crops)), crops)
        self._odds = np.array([object_weight if data.train[i].has_object else 1.0 for i in self._pool])
        self.per_epoch = -(-len(self._pool) // batch_size)
        self._last_order: tuple[int, np.ndarray] | None = None

    @property
    def are_often_empty(self) -> bool:
        """Whether many examples show no object, so that Dice is better taken over a whole batch."""
        samples = self.data.train
        return bool(self._on_object) or sum(sample.has_object for sample in samples) < 0.75 * len(samples)

    def at(self, step: int, part: slice = slice(None)) -> Batch:
        """The batch of this step, or one process's `part` of it."""
        epoch, index = divmod(step, self.per_epoch)
        chosen = self._order(epoch)[index * self.batch_size :]
        examples = (self._varied(chosen[slot], step, slot) for slot in range(self.batch_size)[part])
        return _stacked(examples, self.data)

    def _order(self, epoch: int) -> np.ndarray:
        last = self._last_order  # read once, because other threads replace it
        if last is None or last[0] != epoch:
            last = self._last_order = epoch, self._shuffled(epoch)
        return last[1]

    def _shuffled(self, epoch: int) -> np.ndarray:
        rng, count = np.random.default_rng([self.seed, 0, epoch]), self.per_epoch * self.batch_size
        if np.ptp(self._odds):
            return rng.choice(self._pool, count, p=self._odds / self._odds.sum())
        return np.resize(rng.permutation(self._pool), count)

    def _varied(self, sample: int, step: int, slot: int) -> tuple[np.ndarray, np.ndarray]:
        image, labels = self.data.train[sample].read()
        on_object = np.random.default_rng([self.seed, 2, step, slot]).random() < self._on_object
        return self.augment(image, labels, np.random.default_rng([self.seed, 1, step, slot]), self.spec, on_object)


class ValidationBatches:
    """The held-out samples in order, unchanged, and cut into tiles where they are larger than one."""

    def __init__(self, data: LabelledFolder, batch_size: int) -> None:
        self.data, self.batch_size = data, batch_size
        self._tiles = tiles_of(data.validation, data.spec.size)
        self.per_epoch = -(-len(self._tiles) // batch_size)

    def at(self, step: int, part: slice = slice(None)) -> Batch:
        """The batch of this step, or a `part` of it. The last one may be short."""
        tiles = self._tiles[step * self.batch_size : (step + 1) * self.batch_size]
        return _stacked((read_tile(tile, self.data.spec.size) for tile in tiles[part]), self.data)

    def filled(self, step: int, part: slice = slice(None)) -> Batch:
        """The same with sample weights, and never short: weightless copies fill it, so it divides among devices."""
        images, targets, *of_pixels = self.at(step)
        count, slots = len(images), np.arange(self.batch_size)[part]
        weights = np.where(slots < count, self.batch_size / count, 0).astype(np.float32)
        if of_pixels:
            weights = weights[:, None, None] * of_pixels[0][slots % count]
        return images[slots % count], targets[slots % count], weights


def _stacked(examples: Iterable[tuple[np.ndarray, np.ndarray]], data: LabelledFolder) -> Batch:
    images, labels = map(np.stack, zip(*examples, strict=True))
    task, weights = task_of(data.spec), []
    if data.is_part_labelled:
        is_labelled = labels != IGNORED
        # A few strokes weigh as much as a whole mask, so the same learning rate suits both.
        shares = np.maximum(is_labelled.mean((1, 2), keepdims=True), _LEAST_LABELLED_SHARE)
        labels, weights = np.maximum(labels, 0).astype(np.int32), [(is_labelled / shares).astype(np.float32)]
    return images, task.encode(task.annotated(labels, data.spec.classes)), *weights


def _usual_augmentation(data: LabelledFolder, is_mild: bool = False) -> Augmentation:
    if task_of(data.spec).numbers_objects:
        return Augmentation.for_objects()
    usual = Augmentation.for_scans() if data.are_scans else Augmentation.mild() if is_mild else Augmentation()
    if not any(data.sided):
        return usual
    # Mirroring a left kidney would teach the model that a right one is called left.
    log.info("The classes keep to their sides, so images get no %squarter turns.", "mirroring or " * data.sided[0])
    return replace(usual, quarter_turns=0, flip=0 if data.sided[0] else usual.flip)


def tiles_of(samples: Iterable[Sample], size: int) -> list[Tile]:
    """The squares that cover each sample."""
    return [
        Tile(sample, top, left)
        for sample in samples
        for top in range(0, sample.mask.shape[0], size)
        for left in range(0, sample.mask.shape[1], size)
    ]


def read_tile(tile: Tile, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A tile's image and labels. One that would stick out moves inwards, and a small sample's edge is repeated."""
    rows, columns = (
        np.minimum(max(min(start, side - size), 0) + np.arange(size), side - 1)
        for start, side in zip((tile.top, tile.left), tile.sample.mask.shape, strict=True)
    )
    image, labels = (array[rows][:, columns] for array in tile.sample.read())
    return image, labels
