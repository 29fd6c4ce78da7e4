"""Turns a label image into what the heads should predict."""

import cv2
import numpy as np

from kzoo.instances.heads import DEPTH, DOWN, HEADS, INSIDE, OFFSET_UNIT, RIGHT, SIZE, WORKING_DIAMETER


def encode_targets(labels: np.ndarray) -> np.ndarray:
    """The float32 `(height, width, 5)` targets of a label image, in the order of `HEADS`, and 0 on the background.

    `inside` and `depth` are in 0..1, where the network gives their logits. The image's border is no object's
    edge. Call this after cropping and warping, since offsets and sizes do not survive those.

    Example:
        >>> encode_targets(np.array([[0, 7, 7, 9]]))[0, :, INSIDE].tolist()
        [0.0, 1.0, 1.0, 1.0]
    """
    targets = np.zeros((labels.size, len(HEADS)), np.float32)
    pixels = np.flatnonzero(labels > 0)
    rows, columns = np.divmod(pixels, labels.shape[1])
    owner = np.unique(labels.ravel()[pixels], return_inverse=True)[1]
    areas = np.bincount(owner)

    distance = _distance_from_edge(labels).ravel()[pixels]
    deepest = np.zeros(len(areas), np.float32)
    np.maximum.at(deepest, owner, distance)
    depth = distance / deepest[owner]
    targets[pixels, INSIDE], targets[pixels, DEPTH] = 1, depth

    # Deep pixels count most, so that a thin arm does not pull the centre out of the body.
    pull = depth**2
    for head, place in ((DOWN, rows), (RIGHT, columns)):
        centres = np.bincount(owner, pull * place) / np.bincount(owner, pull)
        targets[pixels, head] = (centres[owner] - place) / OFFSET_UNIT

    # Where the border cuts an object, its depth says more about its size than the area that is left.
    diameters = np.maximum(2 * np.sqrt(areas / np.pi), 2 * deepest)
    targets[pixels, SIZE] = np.log(diameters / WORKING_DIAMETER)[owner]
    return targets.reshape(*labels.shape, len(HEADS))


def _distance_from_edge(labels: np.ndarray) -> np.ndarray:
    """One distance transform for all objects, from the pixels that have a neighbour of another number."""
    interior = np.ones(labels.shape, bool)
    same_below, same_right = labels[:-1] == labels[1:], labels[:, :-1] == labels[:, 1:]
    interior[:-1] &= same_below
    interior[1:] &= same_below
    interior[:, :-1] &= same_right
    interior[:, 1:] &= same_right
    distance = cv2.distanceTransform(interior.view(np.uint8), cv2.DIST_L2, 5)
    # An object that fills the image has no edge. The outline itself lies half a pixel beyond the last pixel.
    return np.minimum(distance, max(labels.shape)) + 0.5
