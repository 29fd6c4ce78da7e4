"""`Objects`: each object's number, class, pixels and rings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from kzoo.objects.numbering import numbered_in_order, numbered_in_space
from kzoo.rings.finding import trace_rings
from kzoo.rings.rings import Rings, largest_object

# Outlines one slice of a `(slices, height, width)` mask or label image. The rings' labels are its values.
Tracer = Callable[[np.ndarray, int], Rings]


class Piece(NamedTuple):
    """A connected part of one object in one slice: its outer ring, then its holes."""

    slice: int
    number: int
    label: int
    rings: list[np.ndarray]


def _between_pixels(mask: np.ndarray, index: int) -> Rings:
    return trace_rings(mask[index])


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """What is outlined in an image or a stack. It is made from pixels or from rings, and derives the rest on first use.

    Here a *label* is always a class, and a *number* is always an object.

    Attributes:
        class_names: The name of each label.
        is_volume: Whether an object goes on through neighbouring slices.
        scores: How sure a model is of each object, from 0 to 1, in the order of their numbers.

    Example:
        >>> objects = Objects.from_mask(np.uint8([[[1, 0, 1]]]), ["nucleus"])
        >>> objects.instances.tolist(), objects.count
        ([[[1, 0, 2]]], 2)
    """

    class_names: Mapping[int, str]
    is_volume: bool = False
    scores: np.ndarray | None = None
    _mask: np.ndarray | None = None
    _instances: np.ndarray | None = None
    _tracer: Tracer = _between_pixels
    _rings: Sequence[Rings] | None = None
    _numbers: Sequence[np.ndarray] | None = None
    _tolerance: float = 0

    @classmethod
    def from_mask(
        cls, mask: np.ndarray, names: Sequence[str], is_volume: bool = False, tracer: Tracer = _between_pixels
    ) -> "Objects":
        """The connected regions of each class in `(slices, height, width)` labels, which count from 1.

        Args:
            tracer: Places the outlines. By default they run halfway between the pixels.
        """
        return cls(dict(enumerate(names, 1)), is_volume, _mask=mask, _tracer=tracer)

    @classmethod
    def from_instances(
        cls, instances: np.ndarray, name: str, scores: np.ndarray | None = None, tracer: Tracer = _between_pixels
    ) -> "Objects":
        """The objects of one class in a `(slices, height, width)` label image."""
        return cls({1: name}, scores=scores, _instances=instances, _tracer=tracer)

    @classmethod
    def from_rings(
        cls, rings: Sequence[Rings], names: Mapping[int, str], numbers: Sequence[np.ndarray] | None = None
    ) -> "Objects":
        """Each slice's rings, labelled by class. Without `numbers`, each outer ring is an object."""
        return cls(names, _rings=rings, _numbers=numbers)

    @classmethod
    def from_numbered(cls, instances: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> "Objects":
        """The objects of a `(slices, height, width)` label image, where `labels[number]` is each one's class."""
        traced = [trace_rings(plane) for plane in instances]
        by_class = [rings.relabelled(labels[rings.labels]) for rings in traced]
        return cls.from_rings(by_class, dict(enumerate(names, 1)), [rings.object_labels for rings in traced])

    @classmethod
    def stacked(cls, parts: Sequence["Objects"]) -> "Objects":
        """The objects of a volume whose slices were outlined one by one."""
        if len(parts) == 1:
            return parts[0]
        if parts[0].has_own_numbers:
            starts = np.cumsum([0, *(part.instances.max() for part in parts[:-1])])
            apart = [part.instances + start * part.mask for part, start in zip(parts, starts, strict=True)]
            return cls.from_instances(np.concatenate(apart), parts[0].class_names[1])
        return cls(parts[0].class_names, True, _mask=np.concatenate([part.mask for part in parts]))

    @cached_property
    def mask(self) -> np.ndarray:
        """Each pixel's label as `(slices, height, width)`, with 0 for the background."""
        if self._instances is not None:
            return (self._instances != 0).view(np.uint8)
        return self._mask if self._mask is not None else np.stack([rings.to_mask() for rings in self.exact_rings])

    @cached_property
    def instances(self) -> np.ndarray:
        """Each pixel's object number as int32, shaped like the mask."""
        if self._instances is not None:
            return self._instances
        dtype = np.int32 if np.abs(np.concatenate(self.numbers)).max(initial=0) < 2**31 else np.int64
        instances = np.zeros((len(self.numbers), *self.exact_rings[0].shape), dtype)
        for plane, rings, numbers in zip(instances, self.exact_rings, self.numbers, strict=True):
            if len(rings):
                plane[:] = rings.relabelled(numbers[rings.owners]).to_mask()
        return instances

    @property
    def has_own_numbers(self) -> bool:
        """Whether the objects came numbered, so that the mask alone would not tell them apart."""
        return self._numbers is not None or self._instances is not None

    @cached_property
    def _traced(self) -> Sequence[Rings]:
        if self._rings is not None:
            return self._rings
        pixels = self.mask if self._instances is None else self._instances
        return [self._tracer(pixels, index) for index in range(len(pixels))]

    @cached_property
    def exact_rings(self) -> Sequence[Rings]:
        """The outlines in each slice before any simplifying. They enclose exactly the objects' pixels."""
        if self._instances is None:
            return self._traced
        return [rings.relabelled(np.ones(len(rings), np.int64)) for rings in self._traced]

    @cached_property
    def rings(self) -> list[Rings]:
        """The outlines in each slice."""
        return [rings.simplify(self._tolerance) if self._tolerance else rings for rings in self.exact_rings]

    @cached_property
    def numbers(self) -> Sequence[np.ndarray]:
        """For each slice, the object that each outer ring belongs to. They count from 1 through the whole stack."""
        if self._numbers is not None:
            return self._numbers
        if self._instances is not None:
            return [rings.object_labels for rings in self._traced]
        if self.is_volume:
            return numbered_in_space(self.exact_rings, self.mask)
        return numbered_in_order(self.exact_rings)

    @property
    def count(self) -> int:
        """How many objects there are."""
        return len(np.unique(np.concatenate(self.numbers)))

    def score_of(self, number: int) -> float | None:
        """An object's score, if it has one."""
        return None if self.scores is None else round(float(self.scores[number - 1]), 4)

    def pieces(self, place: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Iterator[Piece]:
        """Every piece of every object, slice by slice. `place` maps all of a slice's points at once."""
        for index, (rings, numbers) in enumerate(zip(self.rings, self.numbers, strict=True)):
            rings = rings.moved(place(rings.points))
            for number, label, own in zip(numbers.tolist(), rings.object_labels.tolist(), rings.objects(), strict=True):
                yield Piece(index, number, label, own)

    def with_mask(self, mask: np.ndarray) -> "Objects":
        """The objects of an edited mask. Where it is unchanged, so are the outlines."""
        if self._instances is not None:
            return self._with_instances(self._instances * (mask > 0))
        return replace(self, _mask=mask, _rings=None, _numbers=None)

    def _with_instances(self, instances: np.ndarray) -> "Objects":
        """The objects that are left in an edited label image, numbered again without gaps."""
        is_left = np.bincount(instances.ravel(), minlength=1 + len(self.scores if self.scores is not None else ())) > 0
        is_left[0] = False
        scores = None if self.scores is None else self.scores[is_left[1:]]
        return replace(self, scores=scores, _instances=np.cumsum(is_left, dtype=np.int32)[instances], _rings=None)

    def simplified(self, tolerance: float) -> "Objects":
        """The same pixels and numbers, with rings that keep within `tolerance` pixels of the exact ones."""
        return replace(self, _tolerance=tolerance, _rings=vars(self).get("_traced", self._rings))

    def cleaned(self, largest: bool = False, min_area: float = 0, fill_holes: bool = False) -> "Objects":
        """Fills the holes and drops small pieces, slice by slice, and then keeps each class's largest object."""
        objects = self
        if min_area or fill_holes:
            filled = (rings.fill_holes() if fill_holes else rings for rings in self._traced)
            pixels = np.stack([rings.drop_small(min_area).to_mask() for rings in filled])
            objects = self.with_mask(pixels) if self._instances is None else self._with_instances(pixels)
        return objects.with_mask(objects._largest_alone()) if largest else objects

    def _largest_alone(self) -> np.ndarray:
        """The mask of each class's largest object: in a volume one for all slices, and otherwise one in each."""
        kept = np.zeros_like(self.mask)
        together = [list(range(len(kept)))] if self.is_volume else [[index] for index in range(len(kept))]
        for indices, label in product(together, self.class_names):
            slices = [self.exact_rings[index] for index in indices]
            numbers = [
                self.numbers[index][rings.object_labels == label] for index, rings in zip(indices, slices, strict=True)
            ]
            of_label = [rings.select(rings.labels == label) for rings in slices]
            for index, rings in zip(indices, largest_object(of_label, numbers), strict=True):
                if rings:
                    kept[index] |= rings.to_mask()
        return kept
