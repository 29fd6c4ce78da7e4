"""`Rings`: a sequence of rings that knows how they nest."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self, overload

import numpy as np

from kzoo.core.errors import InputError
from kzoo.rings import measuring, rasterising
from kzoo.rings.nesting import Nesting, find_nesting


class Rings(Sequence[np.ndarray]):
    """Closed rings, each an `(N, 2)` array of `(x, y)` with pixel centres at integers.

    An *object* is an outer ring with its holes. An island in a hole is an object of its own.

    Attributes:
        points: All the rings end to end; ring `i` is `points[offsets[i]:offsets[i + 1]]`.
        labels: The value that each ring outlines in the array that was traced.
        shape: The image's height and width.
    """

    def __init__(
        self,
        points: np.ndarray,
        offsets: np.ndarray,
        labels: np.ndarray,
        shape: tuple[int, int],
        nesting: Nesting | None = None,
    ) -> None:
        self.points, self.offsets, self.labels, self.shape = points, offsets, labels, shape
        self._known_nesting = nesting

    @classmethod
    def of(cls, rings: "Rings") -> Self:
        """The same rings as this class, without copying them."""
        return cls(rings.points, rings.offsets, rings.labels, rings.shape, rings._known_nesting)

    @classmethod
    def of_classes(cls, parts: Sequence["Rings"]) -> Self:
        """One image's freshly traced contours for classes 1, 2 and so on, as one sequence."""
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
        labels = np.repeat(np.arange(1, len(parts) + 1), [len(part) for part in parts])
        return cls(np.concatenate([part.points for part in parts]), offsets, labels, parts[0].shape)

    def __len__(self) -> int:
        return len(self.labels)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> list[np.ndarray]: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | list[np.ndarray]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[ring] for ring in chosen]
        return self.points[self.offsets[chosen] : self.offsets[chosen + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        points = self.points
        return (points[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} rings, {len(self.points)} points>"

    @property
    def _nesting(self) -> Nesting:
        self._known_nesting = self._known_nesting or find_nesting(self.points, self.offsets, self.labels, self.shape)
        return self._known_nesting

    @property
    def is_hole(self) -> np.ndarray:
        """Whether each ring bounds a hole."""
        return self._nesting.is_hole

    @property
    def parents(self) -> np.ndarray:
        """The ring of the same label directly round each ring, or -1. An island's parent is a hole."""
        return self._nesting.parents

    @property
    def kinds(self) -> list[str]:
        """`"outer"`, `"hole"` or `"island"` for each ring."""
        return np.where(self.is_hole, "hole", np.where(self.parents < 0, "outer", "island")).tolist()

    @property
    def owners(self) -> np.ndarray:
        """The object that each ring bounds, numbered from 0 in the order of the outer rings."""
        numbers = np.cumsum(~self.is_hole) - 1
        return np.where(self.is_hole, numbers[self.parents], numbers)

    @property
    def object_labels(self) -> np.ndarray:
        """The label of each object."""
        return self.labels[~self.is_hole]

    def objects(self) -> list[list[np.ndarray]]:
        """Each object's rings: the outer one, then its holes."""
        objects: list[list[np.ndarray]] = [[] for _ in self.object_labels]
        for ring, owner, is_hole in zip(self, self.owners.tolist(), self.is_hole.tolist(), strict=True):
            objects[owner].insert(len(objects[owner]) if is_hole else 0, ring)
        return objects

    def measure(self, spacing: float | Sequence[float] = 1.0) -> dict[str, np.ndarray]:
        """Columns with a row for each object, in the units of `spacing`: one number, or `(x, y)`.

        The columns are `label`, `area` (less holes), `perimeter` (with holes), `centroid_x`, `centroid_y`,
        `feret_max`, `feret_min`, `circularity` (4π area / perimeter²), `x_min`, `y_min`, `x_max`, `y_max`
        and `holes`.
        """
        return measuring.measure(self, spacing)

    def to_mask(self) -> np.ndarray:
        """The label of each pixel whose centre is inside an object."""
        return rasterising.to_mask(self)

    def keep_largest(self) -> Self:
        """The object with the largest area."""
        return largest_object([self], [np.arange(len(self.object_labels))])[0]

    def drop_small(self, min_area: float) -> Self:
        """The objects of at least `min_area` square pixels."""
        return self.select((measuring.areas(self) >= min_area)[self.owners])

    def fill_holes(self) -> Self:
        """The outermost rings alone."""
        return self.select(self.parents < 0)

    def simplify(self, tolerance: float = 0.5) -> Self:
        """Fewer points, within `tolerance` pixels. No ring collapses or comes to cross another."""
        from kzoo.rings.simplifying import simplify  # shapely is slow to import

        if not 0 <= tolerance < np.inf:
            raise InputError(f"`tolerance` must be finite and at least 0. Received: tolerance={tolerance}")
        if not len(self):
            return self
        return type(self)(*simplify(self.points, self.offsets, tolerance), self.labels, self.shape, self._nesting)

    def moved(self, points: np.ndarray) -> Self:
        """The same rings and nesting, through other points."""
        return type(self)(points, self.offsets, self.labels, self.shape, self._nesting)

    def relabelled(self, labels: np.ndarray) -> Self:
        """The same rings and nesting, with another label for each."""
        return type(self)(self.points, self.offsets, labels, self.shape, self._nesting)

    def select(self, keep: np.ndarray) -> Self:
        """The rings for which `keep` is true. Each then lies in its nearest ancestor that is left."""
        parents = self.parents.copy()
        while (orphans := (parents >= 0) & ~keep[parents]).any():
            parents[orphans] = parents[parents[orphans]]
        parents = np.where(parents < 0, -1, (np.cumsum(keep) - 1)[parents])
        sizes = np.diff(self.offsets)
        points, offsets = self.points[np.repeat(keep, sizes)], np.cumsum(np.append(0, sizes[keep]))
        return type(self)(points, offsets, self.labels[keep], self.shape, Nesting(self.is_hole[keep], parents[keep]))

    def following(self) -> np.ndarray:
        """For each of `points`, the next one round its ring."""
        following = np.roll(self.points, -1, 0)
        following[self.offsets[1:] - 1] = self.points[self.offsets[:-1]]
        return following


def largest_object[Kind: Rings](slices: Sequence[Kind], numbers: Sequence[np.ndarray]) -> list[Kind]:
    """The slices with only the object of the largest area left.

    Args:
        numbers: For each slice, the object that each outer ring belongs to. An object's areas are summed.
    """
    if not any(slices):
        return list(slices)
    areas = np.concatenate([measuring.areas(rings) for rings in slices if rings])
    largest = np.bincount(np.concatenate(numbers), areas).argmax()
    return [rings.select((own == largest)[rings.owners]) for rings, own in zip(slices, numbers, strict=True)]
