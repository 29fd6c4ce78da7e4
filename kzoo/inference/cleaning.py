"""Drops and fills objects in a result's mask."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from kzoo.inference.result import Segmentation


def clean_mask(result: "Segmentation", largest: bool, min_area: float, fill_holes: bool) -> np.ndarray:
    if min_area or fill_holes:
        slices = (contours.fill_holes() if fill_holes else contours for contours in result.slice_contours)
        labels = np.stack([contours.drop_small(min_area).to_mask() for contours in slices])
    else:
        labels = result.labels
    return largest_components(labels) if largest else labels


def largest_components(labels: np.ndarray) -> np.ndarray:
    """Each class's largest component in `(slices, height, width)`. Voxels that share a corner are joined."""
    from scipy import ndimage

    kept = np.zeros_like(labels)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            components, _ = ndimage.label(labels[box] == number, np.ones((3, 3, 3)))
            kept[box][components == np.bincount(components[components > 0]).argmax()] = number
    return kept
