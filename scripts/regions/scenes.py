"""Draws the examples that a region preset, or its peer, learns from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from photographs import photographs
from preset_facts import FACTS

from kzoo.data import Augmentation
from regions.cases import SIDE, Case, read_images, read_split
from regions.recipes import Recipe
from regions.scans import Slices

_NEGATIVE_SHARE = 0.06
_MOST_NEGATIVES = 150  # from each set


class Scenes:
    """A recipe's batches. Each depends on its step alone, so a resumed run sees the same ones."""

    def __init__(self, recipe: Recipe, data: Path, holds_out: bool) -> None:
        self.recipe, self.spec = recipe, FACTS[recipe.preset].spec
        splits = [read_split(data, source, self.spec) for source in recipe.sets]
        self.validation = [case for _, cases in splits for case in cases] if holds_out else []
        training = [case for kept, held in splits for case in (kept if holds_out else kept + held)]
        self._pool = Slices(training) if self.spec.volumetric else _Pictures(training)
        others = [read_images(data / source / "train", _MOST_NEGATIVES) for source in recipe.negatives]
        self._negatives = [photographs(), photographs(), *others]

    def batch(self, size: int, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Uint8 images, and the share of each pixel that is object, in 0..255."""
        rng = np.random.default_rng([self.recipe.seed, step])
        images, covers = map(np.stack, zip(*(self._example(rng) for _ in range(size)), strict=True))
        return images, covers[..., None]

    def _example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        augment = self.recipe.augment
        if rng.random() < _NEGATIVE_SHARE:
            images = self._negatives[rng.integers(len(self._negatives))]
            image = _unrelated(images[rng.integers(len(images))], rng)
            return Augmentation()(image, np.zeros((SIDE, SIDE), np.uint8), rng, self.spec)
        if rng.random() < self.recipe.plain_share:
            augment = replace(Augmentation.none(), flip=augment.flip, quarter_turns=augment.quarter_turns)
        return augment(*self._pool.draw(rng), rng, self.spec)


class _Pictures:
    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = list(cases)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        case = self.cases[rng.integers(len(self.cases))]
        return case.image, case.cover


def _unrelated(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of an image in other colours. So few images would otherwise be learnt by heart."""
    height, width = np.ceil(np.array(image.shape[:2]) * np.exp(-2.3 * rng.random() ** 2)).astype(int)
    top, left = rng.integers(np.subtract(image.shape[:2], (height, width)) + 1)
    method = cv2.INTER_AREA if height > SIDE else cv2.INTER_LINEAR
    image = cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE), interpolation=method)
    if rng.random() < 0.7:
        image = cv2.normalize(image, image, 0, 255, cv2.NORM_MINMAX)
    kind = rng.random()
    if kind < 0.25:
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(image[..., rng.permutation(3)]) if kind < 0.45 else image
