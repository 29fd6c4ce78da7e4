"""Reads the `train` folders of the region sets, and cuts a fixed validation split from them."""

import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from kzoo.core.spec import ImageSpec
from kzoo.data import find_pairs
from kzoo.io import Intensity, read_scan

SIDE = 256
# What finds, in a file's path, the patient or the photograph that it comes from.
_GROUPS = {"lgg": r"TCGA_\w\w_\w{4}", "brats": r"(?i)brats[^/]+(?=/)", "herlev": r"\d{9}-\d{9}"}
_HELD_OUT_EVERY = {"lgg": 8, "brats": 5}


@dataclass
class Case:
    """A uint8 image of three channels, `SIDE` wide, and the share of each pixel that the object covers, in 0..255.

    Attributes:
        truth: The mask at the file's own size, on which scores are taken.
        height: For a slice, how far up its volume it lies, from 0 to 1.
    """

    source: str
    group: str
    image: np.ndarray
    cover: np.ndarray
    truth: np.ndarray
    height: float = 0.0


def read_split(data: Path, source: str, spec: ImageSpec) -> tuple[list[Case], list[Case]]:
    """One set's training and validation cases. No patient or photograph is in both."""
    groups: dict[str, list[Case]] = {}
    for pair in find_pairs(data / source / "train"):
        scan, labels = pair.read(ImageSpec())
        pixels = _as_rgb(Intensity.of(scan, spec).apply(scan.pixels[0]))
        path = scan.files[0].relative_to(data / source).as_posix()
        group = re.findall(_GROUPS.get(source, ".+"), path)[0]
        truth = labels[0] > 0
        case = Case(source, group, _at_side(pixels), _at_side(255 * truth.astype(np.uint8)), truth)
        groups.setdefault(group, []).append(case)
    training, validation = list[Case](), list[Case]()
    for index, name in enumerate(sorted(groups)):
        for place, case in enumerate(groups[name]):
            case.height = place / len(groups[name])
        (validation if index % _HELD_OUT_EVERY.get(source, 8) == 2 else training).extend(groups[name])
    return training, validation


def read_images(folder: Path, most: int) -> list[np.ndarray]:
    """A spread of a labelled folder's images, as RGB."""
    pairs = find_pairs(folder)
    return [_as_rgb(read_scan(pair.image).pixels[0]) for pair in pairs[:: -(-len(pairs) // most)]]


def _as_rgb(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.broadcast_to(image[..., :3], (*image.shape[:2], 3)))


def _at_side(array: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if array.shape[0] * array.shape[1] > SIDE**2 else cv2.INTER_LINEAR
    return cv2.resize(array, (SIDE, SIDE), interpolation=method)
