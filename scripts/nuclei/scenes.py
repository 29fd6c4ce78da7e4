"""Makes the training examples: crops at every scale, rearranged into crowded, sparse and empty fields."""

from collections.abc import Sequence

import cv2
import numpy as np

from kzoo.instances.heads import WORKING_DIAMETER
from kzoo.instances.targets import encode_targets
from nuclei.appearance import vary
from nuclei.crops import cut, sampling_odds
from nuclei.split import Sample

# By cross-correlation, MoNuSeg's training masks lie this far left of and above their nuclei. Turned and mirrored,
# that would blur every outline that the network learns.
_SHIFTS = {"monuseg": (0.4, 0.6)}
_PHOTOGRAPH_SHARE = 0.035


class Scenes:
    """Draws `(image in 0..255, labels)` squares from the samples, and now and then from photographs without nuclei."""

    def __init__(
        self, samples: Sequence[Sample], side: int, sections: float = 1, photographs: Sequence[np.ndarray] = ()
    ) -> None:
        self.samples, self.side, self.odds = samples, side, sampling_odds(samples, sections)
        self.photographs = [Sample("photograph", "", one, np.zeros(one.shape[:2], np.uint16)) for one in photographs]
        self.levels = [_levels(sample) for sample in samples]

    def batch(self, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """A step's images and targets, in small types that reach the GPU quickly."""
        rng = np.random.default_rng(step)
        images, labels = zip(*(self.draw(rng) for _ in range(size)), strict=True)
        return np.array(images, np.uint8), np.array([encode_targets(one) for one in labels], np.float16)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One example, which depends on `rng` alone."""
        if self.photographs and rng.random() < _PHOTOGRAPH_SHARE:
            return self._photograph(rng)
        index = rng.choice(len(self.samples), p=self.odds)
        sample, (background, low, high) = self.samples[index], self.levels[index]
        zoom = float(np.clip(_pick_diameter(rng) / sample.diameter, 0.2, 7))
        image, labels = cut(sample, zoom, self.side, rng, _SHIFTS.get(sample.source, (0, 0)))

        choice = rng.random()
        if choice < 0.03:
            image, labels = np.zeros_like(image) + background, np.zeros_like(labels)
        elif choice < 0.06 and sample.is_fluorescent:
            kept = np.isin(labels, rng.integers(1, labels.max() + 2, 3))
            image, labels = background + (image - background) * _feathered(kept), labels * kept
        elif choice < 0.35 and sample.is_fluorescent:
            image, labels = _crowded(image, labels, *cut(sample, zoom, self.side, rng), background)

        # Deep files reach the network stretched over their range, and 8-bit ones as they are.
        if rng.random() < (0.7 if sample.is_fluorescent else 0.25):
            image, contrast = (image - low) / (high - low), 1.0
        else:
            contrast = high - low
        image = vary(image, labels, sample.is_fluorescent, contrast, zoom * sample.diameter, rng)
        return _padded(image, labels, rng) if rng.random() < 0.08 else (image, labels)

    def _photograph(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        photograph = self.photographs[rng.integers(len(self.photographs))]
        image, labels = cut(photograph, float(np.exp(rng.uniform(-1.5, 0.8))), self.side, rng)
        # So few photographs would otherwise be known by their colours.
        if rng.random() < 0.6:
            image = image[..., rng.integers(3, size=3)] ** np.exp(rng.normal(0, 0.3, 3))
        return np.rint(255 * image), labels


def _levels(sample: Sample) -> tuple[np.ndarray, float, float]:
    """The background's colour, and the image's dark and bright levels, in 0..1."""
    image, labels = sample.image[::2, ::2], sample.labels[::2, ::2]
    low, high = np.percentile(image, (0.2, 99.9))
    high = max(high, np.percentile(image[labels > 0], 98))  # a few nuclei are under a thousandth of the pixels
    return np.median(image[labels == 0], 0).astype(np.float32) / 255, float(low / 255), float(high / 255)


def _pick_diameter(rng: np.random.Generator) -> float:
    """Mostly the working size. The rest teaches the size head, which first sees an image at any scale."""
    if rng.random() < 0.18:
        return float(np.exp(rng.uniform(np.log(4.5), np.log(120))))
    return float(WORKING_DIAMETER * np.exp(rng.normal(0, 0.25)))


def _feathered(mask: np.ndarray) -> np.ndarray:
    grown = cv2.dilate(mask.astype(np.float32), np.ones((5, 5), np.uint8))
    return cv2.GaussianBlur(grown, (0, 0), 1.5)[..., None]


def _crowded(
    image: np.ndarray, labels: np.ndarray, other: np.ndarray, other_labels: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Adds the other crop's nuclei where they touch the first's or lie apart, but not where they would hide."""
    areas = np.bincount(other_labels.ravel())
    fits = np.bincount(other_labels[labels > 0], minlength=len(areas)) < 0.2 * areas
    fits[0] = False
    added = fits[other_labels]
    other = background + (other - background) * _feathered(added)
    on_top = added & ((labels == 0) | (other[..., 1] > image[..., 1]))
    return np.maximum(image, other), np.where(on_top, other_labels + labels.max(), labels)


def _padded(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """As an image smaller than a tile arrives: with its last row and column repeated."""
    margins = [(0, margin) for margin in rng.integers(len(labels) // 3, size=2)]
    kept = np.s_[margins[0][1] :, margins[1][1] :]
    return np.pad(image[kept], [*margins, (0, 0)], "edge"), np.pad(labels[kept], margins)
