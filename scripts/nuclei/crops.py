"""Cuts training crops at random places, angles and sizes."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from skimage.measure import label

from nuclei.split import Sample

# Stained tissue is harder and more varied than its number of images says.
_EMPHASIS = {"tnbc": 2.5, "light 256x320": 1.4, "monuseg": 14.0}


def sampling_odds(samples: Sequence[Sample], sections: float = 1) -> np.ndarray:
    """How often to draw each sample. A kind's share grows with the root of its count, so rare kinds are seen.

    Args:
        sections: A further factor for the sets of H&E sections.
    """
    counts = Counter(sample.kind for sample in samples)
    odds = np.array([_EMPHASIS.get(sample.kind, 1) / np.sqrt(counts[sample.kind]) for sample in samples])
    odds *= [1 if sample.source == "dsb2018" else sections for sample in samples]
    return odds / odds.sum()


def cut(
    sample: Sample, zoom: float, side: int, rng: np.random.Generator, shift: tuple[float, float] = (0, 0)
) -> tuple[np.ndarray, np.ndarray]:
    """A turned, mirrored and slightly stretched crop as float32 in 0..1, and its labels.

    Args:
        shift: The `(x, y)` from a label to its place in the image.
    """
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.exp(rng.normal(0, 0.12))
    linear = turn * (zoom * stretch * rng.choice((-1, 1)), zoom / stretch)
    matrix = np.c_[linear, side * rng.uniform(0.3, 0.7, 2) - linear @ _pick_place(sample.labels, rng)]

    labels = cv2.warpAffine(sample.labels, matrix, (side, side), None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    # Shrinking by a warp alone would skip pixels, so warp to a multiple of the size and average.
    fine = max(round(1 / zoom), 1)
    matrix[:, 2] -= linear @ shift
    matrix = fine * matrix
    matrix[:, 2] += (fine - 1) / 2
    image = cv2.warpAffine(sample.image, matrix, (fine * side, fine * side), None, cv2.INTER_LINEAR, cv2.BORDER_REFLECT)
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    return image.astype(np.float32) / 255, label(labels)  # a mirrored nucleus needs a number of its own


def _pick_place(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (x, y) that is mostly on a nucleus, because much of the data is bare background."""
    rows, columns = (rng.integers(side, size=200) for side in labels.shape)
    chosen = np.argmax(labels[rows, columns] > 0) if rng.random() < 0.75 else 0
    return np.array([columns[chosen], rows[chosen]])
