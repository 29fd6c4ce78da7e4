"""`find_contours`, and the rings that it returns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kzoo.objects import Objects
from kzoo.rings.finding import trace_rings
from kzoo.rings.rings import Rings

if TYPE_CHECKING:
    from kzoo.core.atomic import AnyPath


class Contours(Rings):
    """Closed rings, each an `(N, 2)` array of `(x, y)`, that can be measured, filtered and saved.

    Example:
        >>> mask = np.pad(np.ones((6, 6), bool), 1)
        >>> kzoo.find_contours(mask).drop_small(20).simplify(0.5).save("cells.geojson", {1: "cell"})
    """

    def save(self, path: "AnyPath", classes: Mapping[int, str] | None = None, image_name: str = "") -> None:
        """Writes the format that the suffix picks, as a result's `save` does.

        Args:
            path: The file to write.
            classes: With several names, each label's class. With one or none, the labels number objects of one class.
            image_name: The image's file name, which COCO records.
        """
        # Tracing alone should not wait for the image libraries.
        from kzoo.io import Scan
        from kzoo.writing import save_objects

        blank = Scan(np.broadcast_to(np.uint8(0), (1, *self.shape, 1)), image_name)
        save_objects(path, self._as_objects(classes or {}), blank)

    def _as_objects(self, classes: Mapping[int, str]) -> Objects:
        labels = np.unique(self.labels).tolist()
        if len(classes) > 1:
            return Objects.from_rings([self], dict.fromkeys(labels, "object") | dict(classes))
        numbers = [self.object_labels] if len(labels) > 1 else None
        one_class = self.relabelled(np.ones(len(self), np.int64))
        return Objects.from_rings([one_class], {1: next(iter(classes.values()), "object")}, numbers)


def find_contours(values: Any, level: float | None = None, *, tile: int | None = None) -> Contours:
    """Closed sub-pixel rings round the objects of a mask, a label image or a probability map.

    The rings are those of marching squares, with objects that touch at a corner joined. Points are `(x, y)`
    with pixel centres at integers, and the first is not repeated. At the image's border a ring runs half a
    pixel outside the last centres. Outer rings have positive signed area, and holes negative.

    Args:
        values: A 2D array of any real dtype and memory layout.
        level: Pixels above it are inside. Without it, floats are cut at 0.5, and in an integer or boolean
            image each value but 0 is outlined on its own.
        tile: Trace in tiles of this side, in bounded memory. The rings are the same. It is the default for
            memory-mapped and very large arrays.

    Example:
        >>> rings = kzoo.find_contours(np.pad(np.full((2, 2), 0.9), 1), level=0.5)
        >>> rings[0].shape, rings.kinds
        ((8, 2), ['outer'])
    """
    return Contours.of(trace_rings(values, level, tile=tile))
