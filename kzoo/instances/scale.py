"""Finds how large an image's objects are, from the size head's answers on a few tiles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from kzoo.core.errors import InputError
from kzoo.instances.heads import DEPTH, INSIDE, SIZE, WORKING_DIAMETER

_COMFORTABLE = (20.0, 28.0)  # diameters that the network takes as they are
_LEAST_ZOOM, _MOST_ZOOM = 1 / 16, 5.0
_MOST_STEPS = 4
_THUMBNAIL = 128


class _Reading(NamedTuple):
    doubt: float
    zoom: float
    diameter: float  # in the image's own pixels


def zoom_for(diameter: float | None) -> float:
    """The least resizing that makes objects of this diameter comfortable for the network, and 1 for `None`.

    Example:
        >>> zoom_for(10), zoom_for(25), zoom_for(56)
        (2.0, 1.0, 0.5)
    """
    if diameter is None:
        return 1.0
    if not 0 < diameter < np.inf:
        raise InputError(f"The diameter must be a positive number of pixels. Received: {diameter}")
    return float(np.clip(np.clip(diameter, *_COMFORTABLE) / diameter, _LEAST_ZOOM, _MOST_ZOOM))


def typical_diameter(heads: np.ndarray) -> float | None:
    """The size head's median answer, in pixels of the network's input, or `None` if the heads show no object."""
    cores = heads[(heads[..., INSIDE] > 0) & (heads[..., DEPTH] > 0)]
    if not len(cores):
        return None
    # Counting pixels would favour large objects, and counting objects would favour debris. This lies between.
    weights = np.exp(-cores[:, SIZE]) * np.tanh(cores[:, INSIDE] / 2)
    return float(WORKING_DIAMETER * np.exp(np.quantile(cores[:, SIZE], 0.5, weights=weights, method="inverted_cdf")))


def estimate_diameter(
    image: np.ndarray, predict: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]], tile: int = 256
) -> float | None:
    """The typical object's diameter in pixels, or `None` if no object is seen. It takes two to seven tiles.

    Far from the working size the size head errs, but towards that size. So each answer sets the zoom for the
    next look, until they agree.

    Args:
        image: `(height, width, channels)`, with the values that the network takes.
        predict: Gives the heads for each of some images of at most `tile` by `tile` pixels.
        tile: The side of each look.
    """
    detail = _detail(image)

    def look(*zooms: float) -> _Reading | None:
        views = [_busiest_view(image, detail, zoom, tile) for zoom in zooms]
        return min(filter(None, map(_reading, views, predict(views), zooms)), default=None)

    # From close by, the spots in a large nucleus can pass for small nuclei. The surer of two starts wins.
    reading = look(1, 0.25) or look(3)
    if reading is None:
        return None
    for _ in range(_MOST_STEPS):
        zoom = zoom_for(reading.diameter)
        if abs(np.log(zoom / reading.zoom)) < 0.12:
            break
        reading = look(zoom) or reading._replace(zoom=zoom)
    return reading.diameter


def _reading(view: np.ndarray, heads: np.ndarray, zoom: float) -> _Reading | None:
    diameter, logits = typical_diameter(heads), heads[..., INSIDE]
    if not diameter:
        return None
    # From afar a gland can pass for one large nucleus, so a reading that rests on few objects must be surer.
    count = max(np.mean(logits > 0) * view.shape[0] * view.shape[1] / (np.pi * diameter**2 / 4), 1)
    return _Reading(float(expit(-logits[logits > 0]).mean() * (1 + 2 / count)), zoom, diameter / zoom)


def _detail(image: np.ndarray) -> np.ndarray:
    """A small map of local contrast, to which uneven lighting adds nothing."""
    thumbnail = _resized(image, min(_THUMBNAIL / max(image.shape[:2]), 1)).astype(np.float32).sum(-1)
    return np.abs(thumbnail - cv2.blur(thumbnail, (9, 9)))


def _busiest_view(image: np.ndarray, detail: np.ndarray, zoom: float, tile: int) -> np.ndarray:
    """The tile at this zoom that has most detail, so that a few objects in a large field are not missed."""
    sides = np.array(image.shape[:2])
    window, step = np.minimum(int(tile / zoom), sides), sides / detail.shape
    # A tapered sum puts a lone object in the middle of the tile, not at its rim.
    rows, columns = np.maximum(window / step / 4, 0.3)
    summed = cv2.GaussianBlur(detail, (0, 0), sigmaX=columns, sigmaY=rows, borderType=cv2.BORDER_CONSTANT)
    middle = (np.array(np.unravel_index(summed.argmax(), summed.shape)) + 0.5) * step
    top, left = np.clip(middle - window / 2, 0, sides - window).astype(int)
    return _resized(image[top : top + window[0], left : left + window[1]], zoom)


def _resized(image: np.ndarray, zoom: float) -> np.ndarray:
    height, width = (max(round(side * zoom), 1) for side in image.shape[:2])
    method = cv2.INTER_AREA if zoom < 1 and image.shape[2] <= 4 else cv2.INTER_LINEAR  # OpenCV's limit
    return cv2.resize(image, (width, height), interpolation=method).reshape(height, width, -1)
