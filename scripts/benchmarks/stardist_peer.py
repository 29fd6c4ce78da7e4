"""StarDist's side of the nuclei comparisons. It runs in an environment with `stardist`, and does not import kzoo."""

import time
from pathlib import Path

import cv2
import numpy as np
import tifffile
from csbdeep.utils import normalize
from stardist.models import StarDist2D

from benchmarks.timing import seconds


def _label(model: StarDist2D, path: Path | str) -> np.ndarray:
    return model.predict_instances(normalize(np.asarray(cv2.imread(str(path)))[..., ::-1], 1, 99.8))[0]


def file_to_labels(run: str, path: str) -> float:
    """The seconds for one image."""
    model = StarDist2D(None, "model", run)
    return seconds(lambda: _label(model, path), 5)


def slide_to_outlines(run: str, path: str) -> float:
    """The seconds for `predict_instances_big`, which gives polygons and labels but writes no file."""
    model, start = StarDist2D(None, "model", run), time.perf_counter()
    image = normalize(tifffile.imread(path), 1, 99.8)
    model.predict_instances_big(image, "YXC", block_size=2048, min_overlap=64, context=96, show_progress=False)
    return time.perf_counter() - start


def save_labels(run: str, folder: str, out: str) -> None:
    """Each image's label image, for kzoo's scores."""
    model = StarDist2D(None, "model", run)
    for path in Path(folder).iterdir():
        np.save(Path(out, f"{path.stem}.npy"), _label(model, path))
