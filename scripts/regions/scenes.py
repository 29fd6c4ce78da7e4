"""Draws the examples that a region preset, or its peer, learns from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from photographs import photographs

from kzoo.core.spec import ImageSpec
from kzoo.data import Augmentation
from regions.cases import SIDE, Case, read_images, read_split
from regions.recipes import Recipe
from regions.scans import Slices

BATCH_SIZE = 8
_NEGATIVE_SHARE = 0.05
_MOST_NEGATIVES = 150  # from each set


class Scenes:
    """A recipe's batches. Each depends on its step alone, so a resumed run sees the same ones."""

    def __init__(self, recipe: Recipe, spec: ImageSpec, data: Path) -> None:
        self.recipe, self.spec = recipe, spec
        splits = [read_split(data, source) for source in recipe.sets]
        training = [case for cases, _ in splits for case in cases]
        self.validation = [case for _, cases in splits for case in cases]
        pool = Slices if spec.volumetric else _Pictures
        self._training, self._everything = pool(training), pool(training + self.validation)
        others = [read_images(data / source / "train", _MOST_NEGATIVES) for source in recipe.negatives]
        self._negatives = [photographs(), photographs(), *others]

    def batch(self, step: int, progress: float) -> tuple[np.ndarray, np.ndarray]:
        """Uint8 images and the share of each pixel that is object. `progress` runs from 0 to 1 over the run."""
        rng = np.random.default_rng([self.recipe.seed, step])
        pool = self._everything if progress >= self.recipe.all_cases_from else self._training
        side = self.recipe.crop if progress < 0.88 else SIDE
        examples = [self._example(pool, side, rng) for _ in range(BATCH_SIZE)]
        images, covers = map(np.stack, zip(*examples, strict=True))
        return images, covers[..., None].astype(np.float32) / 255

    def _example(
        self, pool: "Slices | _Pictures", side: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        augment, spec = self.recipe.augment, self.spec.replace(size=side)
        if rng.random() < _NEGATIVE_SHARE:
            images = self._negatives[rng.integers(len(self._negatives))]
            image = _unrelated(images[rng.integers(len(images))], rng)
            return Augmentation()(image, np.zeros((SIDE, SIDE), np.uint8), rng, spec)
        if rng.random() < self.recipe.plain_share:
            augment = replace(Augmentation.none(), flip=augment.flip, quarter_turns=augment.quarter_turns)
        return augment(*pool.draw(rng), rng, spec)


class _Pictures:
    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = list(cases)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        case = self.cases[rng.integers(len(self.cases))]
        if rng.random() < 0.15:  # as a file of more bits is stretched over its own range
            return cv2.normalize(case.image, None, 0, 255, cv2.NORM_MINMAX), case.cover
        return case.image, case.cover


def _unrelated(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of an image in other colours. So few images would otherwise be learnt by heart."""
    height, width = (np.array(image.shape[:2]) * rng.uniform(0.4, 1)).astype(int)
    top, left = rng.integers(np.subtract(image.shape[:2], (height, width)) + 1)
    image = cv2.resize(image[top : top + height, left : left + width], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    kind = rng.random()
    if kind < 0.25:
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(image[..., rng.permutation(3)]) if kind < 0.45 else image
