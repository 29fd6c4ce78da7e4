"""Reads the `train` folders of the nuclei sets, and cuts a fixed validation split from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

_VALIDATION_PATIENTS = {
    "tnbc": ("02_", "06_"),
    # One each of lung, breast, kidney and prostate.
    "monuseg": ("TCGA-38-6178", "TCGA-A7-A13F", "TCGA-B0-5710", "TCGA-G9-6356"),
}
_VALIDATION_SHARE = 0.125


@dataclass
class Sample:
    """An annotated image: uint8 RGB as the file has it, and its label image."""

    source: str
    name: str
    image: np.ndarray
    labels: np.ndarray

    @cached_property
    def is_fluorescent(self) -> bool:
        """Whether the nuclei are brighter than their surroundings."""
        return bool(self.image[self.labels > 0].mean() > self.image[self.labels == 0].mean())

    @property
    def kind(self) -> str:
        """A name shared by similar images. In dsb2018, each experiment has its own size."""
        if self.source != "dsb2018":
            return self.source
        return f"{'dark' if self.is_fluorescent else 'light'} {self.labels.shape[0]}x{self.labels.shape[1]}"

    @cached_property
    def diameter(self) -> float:
        """The diameter of a disc as large as the median nucleus."""
        areas = np.bincount(self.labels.ravel())[1:]
        return float(2 * np.sqrt(np.median(areas[areas > 0]) / np.pi))


def read_split(root: Path, sources: Sequence[str]) -> tuple[list[Sample], list[Sample]]:
    """The training and the validation samples. No patient, and no field cut into tiles, is in both."""
    kinds = defaultdict(list)
    for source in sources:
        for path in sorted((root / source / "train" / "images").iterdir()):
            sample = _read(source, path)
            kinds[sample.kind].append(sample)
    training: list[Sample] = []
    validation: list[Sample] = []
    for samples in kinds.values():
        for sample, is_held in zip(samples, _held_out(samples), strict=True):
            (validation if is_held else training).append(sample)
    return training, validation


def _read(source: str, path: Path) -> Sample:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    labels = cv2.imread(str(path.parents[1] / "masks" / f"{path.stem}.png"), cv2.IMREAD_UNCHANGED)
    if image is None or labels is None:
        raise SystemExit(f"{path}: cannot read the image or its mask")
    return Sample(source, path.stem, image, labels)


def _held_out(samples: list[Sample]) -> np.ndarray:
    """Which samples of one kind are for validation. A kind with a few images is all needed for training."""
    if patients := _VALIDATION_PATIENTS.get(samples[0].source):
        return np.array([sample.name.startswith(patients) for sample in samples])
    fields = _fields(samples)
    held = np.zeros(len(samples), bool)
    most = max(_VALIDATION_SHARE * len(samples), 1) if len(samples) >= 5 else 0
    for field in np.unique(fields):  # the names are hashes, so this order is a random one
        if (held | (fields == field)).sum() <= most:
            held |= fields == field
    return held


def _fields(samples: list[Sample]) -> np.ndarray:
    """A number for each sample, shared by tiles that continue one another."""
    greys = np.stack([sample.image[..., 1] for sample in samples])
    joined = np.zeros((len(samples), len(samples)), bool)
    for tiles in (greys, greys.transpose(0, 2, 1)):
        last, first = _standardised(tiles[:, -1]), _standardised(tiles[:, 0])
        likeness = last @ first.T / last.shape[1]
        np.fill_diagonal(likeness, 0)
        is_mutual = (likeness == likeness.max(0)) & (likeness == likeness.max(1, keepdims=True))
        joined |= is_mutual & (likeness > 0.7)
    return connected_components(joined, directed=False)[1]


def _standardised(lines: np.ndarray) -> np.ndarray:
    return (lines - lines.mean(1, keepdims=True)) / (lines.std(1, keepdims=True) + 1e-6)
