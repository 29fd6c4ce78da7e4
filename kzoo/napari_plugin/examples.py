"""Keeps corrected images as a folder that `kzoo train` reads."""

import re
from itertools import count
from pathlib import Path

import numpy as np
import tifffile

import kzoo


def save_example(folder: Path, name: str, image: np.ndarray, labels: np.ndarray) -> Path:
    """Writes an image and its labels, and returns the labels' file. Only the same image's labels are replaced."""
    if labels.shape not in (image.shape, image.shape[:-1]):
        raise kzoo.InputError(f"The labels are {labels.shape}, but {name} is {image.shape}")
    stem = re.sub(r"[^\w-]+", "_", name).strip("_")[:80] or "image"
    for number in count(1):
        file = f"{stem}.tif" if number == 1 else f"{stem}_{number}.tif"
        path = folder / "images" / file
        if not path.exists() or np.array_equal(tifffile.imread(path), image):
            break
    axes, is_colour = "ZYX"[-labels.ndim :], image.ndim > labels.ndim
    _write(path, image, axes + "S" * is_colour)
    _write(folder / "masks" / file, labels.astype(np.min_scalar_type(labels.max())), axes)
    return folder / "masks" / file


def next_model(folder: Path) -> Path:
    """The first of `FOLDER_model1`, `FOLDER_model2` and so on that holds no finished model."""
    places = (folder.with_name(f"{folder.name}_model{number}") for number in count(1))
    return next(place for place in places if not (place / "config.json").exists())


def _write(path: Path, pixels: np.ndarray, axes: str) -> None:
    """Aside and then into place, so that a failure leaves earlier corrections whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, photometric = path.with_name(f".{path.name}"), "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(draft, pixels, photometric=photometric, compression="zlib", metadata={"axes": axes})
    draft.replace(path)
