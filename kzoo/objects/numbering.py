"""Numbers the objects that rings outline."""

from collections.abc import Sequence

import numpy as np

from kzoo.rings.rings import Rings


def numbered_in_order(slices: Sequence[Rings]) -> list[np.ndarray]:
    """For each slice, a number of its own for each outer ring."""
    return _by_slice(np.arange(1, 1 + sum(len(rings.object_labels) for rings in slices)), slices)


def numbered_in_space(slices: Sequence[Rings], mask: np.ndarray) -> list[np.ndarray]:
    """The same, but rings share a number if their voxels are joined in 3D, even at a corner alone."""
    from scipy import ndimage

    labels = np.concatenate([rings.object_labels for rings in slices])
    if not len(labels):
        return numbered_in_order(slices)
    depths = np.repeat(np.arange(len(slices)), [len(rings.object_labels) for rings in slices])
    seeds = np.concatenate([_pixel_inside_each(rings, plane) for rings, plane in zip(slices, mask, strict=True)])
    voxels = np.column_stack([depths, seeds])
    found, so_far = np.zeros(len(labels), np.int64), 0
    for label, box in enumerate(ndimage.find_objects(mask), 1):
        if box:
            components, count = ndimage.label(mask[box] == label, np.ones((3, 3, 3)))
            within_box = voxels[labels == label] - [side.start for side in box]
            found[labels == label] = so_far + components[tuple(within_box.T)]
            so_far += count
    # Objects are numbered as they first appear.
    _, first_seen, which = np.unique(found, return_index=True, return_inverse=True)
    return _by_slice(1 + first_seen.argsort().argsort()[which], slices)


def _pixel_inside_each(rings: Rings, plane: np.ndarray) -> np.ndarray:
    """A `(row, column)` inside each outer ring. A traced point lies between a pixel inside and one outside."""
    points, last = rings.points[rings.offsets[:-1][~rings.is_hole], ::-1], np.subtract(plane.shape, 1)
    before, after = (rounded(points).astype(np.intp).clip(0, last) for rounded in (np.floor, np.ceil))
    return np.where((plane[tuple(before.T)] == rings.object_labels)[:, None], before, after)


def _by_slice(numbers: np.ndarray, slices: Sequence[Rings]) -> list[np.ndarray]:
    return np.split(numbers, np.cumsum([len(rings.object_labels) for rings in slices])[:-1])
