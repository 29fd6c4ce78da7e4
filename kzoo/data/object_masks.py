"""Masks that number objects: telling them from classes, and preparing them for training."""

from collections.abc import Sequence

import cv2
import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.resizing import resize, zoomed_sides
from kzoo.core.spec import ImageSpec
from kzoo.data.labels import Labels
from kzoo.data.mask_facts import MOST_GUESSED_CLASSES, MaskFacts
from kzoo.data.pairing import Pair
from kzoo.instances.scale import zoom_for
from kzoo.io import read_mask, read_scan
from kzoo.io.masks import labels_in

TILE = 288
_LOOKED_AT = 8
_LARGEST_SHARE = 0.25


def holds_objects(pairs: Sequence[Pair], labels: Labels | None) -> bool:
    """Whether the user or a folder of results says that the labels are objects, or a few of them leave no doubt."""
    if labels is not None:
        return labels == "objects"
    if results := [form for pair in pairs for form in pair.annotations if form.classes]:
        return all(form.is_numbered for form in results)
    if len(pairs[0].legend.names) > 1:
        return False
    for pair in pairs[:: -(-len(pairs) // _LOOKED_AT)]:
        try:
            if pair.annotations[0].drawing:
                planes = pair.labels_on(read_scan(pair.image), as_objects=True)
            else:
                planes = read_mask(pair.mask).pixels[..., 0]
        except InputError:  # it is listed with the others when all are read
            continue
        if shows_objects(planes[len(planes) // 2], is_drawn=bool(pair.annotations[0].drawing)):
            return True
    return False


def shows_objects(labels: np.ndarray, is_drawn: bool = False) -> bool:
    """Whether a plane's numbers are plainly those of many objects. `is_drawn` says that each is one outline."""
    count = sum(value > 0 for value in labels_in(labels))
    if count <= MOST_GUESSED_CLASSES:
        return False
    if is_drawn:  # the crumbs of one large region, such as a tree of vessels, are many too
        areas = np.unique(labels[labels > 0], return_counts=True)[1]
        return bool(areas.max() < _LARGEST_SHARE * areas.sum())
    from skimage.measure import label

    # An atlas has many labels too, but they fill the organ. Separate clumps are what objects look like.
    return bool(label(labels).max() < 1.5 * count and label(labels > 0).max() > count / 4)


def check_numbered(pairs: Sequence[Pair], masks: Sequence[MaskFacts], labels: Labels | None) -> None:
    """Refuses masks that cannot be label images, for a model of touching objects."""
    if all(pair.annotations[0].drawing for pair in pairs):
        return
    if labels not in (None, "objects"):
        raise InputError("This model counts objects, so each value in a mask is one. Leave out --labels.")
    if (
        labels is None
        and all(len(mask.values) <= 2 for mask in masks)
        and any(mask.pieces > mask.marks for mask in masks)
    ):
        raise InputError(
            "This model counts objects, but no mask gives its objects different numbers, so those that touch cannot be "
            "told apart. Number them, with skimage.measure.label for example."
        )


def spec_for_objects(spec: ImageSpec) -> ImageSpec:
    """A spec with the same channels, for the instances task."""
    if spec.task == "instances":
        return spec
    return spec.replace(task="instances", tiled=True, size=TILE, volumetric=False, classes=("object",), labels=None)


def at_working_size(picture: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A uint8 picture and its label image, resized as `segment` would resize the picture."""
    areas = np.unique(labels[labels > 0], return_counts=True)[1]
    zoom = zoom_for(float(2 * np.sqrt(np.median(areas) / np.pi)) if len(areas) else None)
    height, width = zoomed_sides(labels, zoom)
    nearest = cv2.resize(labels.astype(np.int32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return resize(picture, height, width), nearest
