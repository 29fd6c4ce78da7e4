"""Seeded inputs that both sides of a comparison draw for themselves."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

SIDES = (256, 1024, 4096, 8192)


def _smooth(side: int, cells: int, seed: int = 0) -> np.ndarray:
    coarse = np.random.default_rng(seed).normal(size=(cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def one_object(side: int, seed: int = 0) -> np.ndarray:
    """The probability map of a lumpy lesion that covers a tenth of the image."""
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    return 1 / (1 + np.exp(20 * (np.hypot(axis[:, None], axis) - 0.36 + 0.03 * _smooth(side, 12, seed))))


def many_objects(side: int) -> np.ndarray:
    """That of cells 15 pixels across, or larger where there would be over 10,000."""
    return 1 / (1 + np.exp(-4 * (_smooth(side, min(side // 16, 256)) - 1)))


def contour_inputs() -> Iterator[tuple[str, np.ndarray]]:
    for side in SIDES:
        for name, field in (("one object", one_object(side)), ("many objects", many_objects(side))):
            yield f"{side}², {name}, probabilities", field
            yield f"{side}², {name}, mask", (field > 0.5).astype(np.uint8)
    for side in SIDES[:3]:
        yield f"{side}², noise", np.random.default_rng(0).random((side, side), np.float32)


def mask_pairs() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for side in SIDES:
        yield f"{side}²", one_object(side) > 0.5, one_object(side, 1) > 0.5
    levels = 1 - np.cos(np.linspace(-2, 2, 64))[:, None, None].clip(0) * 0.9
    yield "64 × 256²", one_object(256) > levels, one_object(256, 1) > levels


def images(count: int) -> np.ndarray:
    """`(count, 256, 256, 3)` float32 in 0..255."""
    planes = [60 + 120 * one_object(256, seed) + 8 * _smooth(256, 64, seed) for seed in range(count)]
    return np.repeat(np.stack(planes)[..., None], 3, -1)


def write_labelled(folder: Path, count: int, suffix: str) -> None:
    """A new folder of `images` with their masks beside them."""
    folder.mkdir()
    for index, image in enumerate(images(count).astype(np.uint8)):
        Image.fromarray(image).save(folder / f"{index}{suffix}")
        Image.fromarray(image[..., 0] > 120).save(folder / f"{index}_mask.png")


def scattered_mask(side: int) -> np.ndarray:
    return (_smooth(side, 8) > 1.2).astype(np.float32)


def distance_error(distance: np.ndarray) -> float:
    """The largest relative error of a transform of `scattered_mask`."""
    from scipy.ndimage import distance_transform_edt

    exact = distance_transform_edt(scattered_mask(len(distance)) == 0)
    return float((np.abs(distance - exact) / np.maximum(exact, 1)).max())
