"""Prints the tables of docs/nuclei.md: each preset and StarDist on the test splits, and the presets at other sizes."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from benchmarks.timing import job
from nuclei.facts import FACTS, SPEC, TEST_SETS

import kzoo
from kzoo.core.resizing import resize
from kzoo.data import Pair, find_pairs
from kzoo.inference import Network
from kzoo.io import read_mask
from kzoo.objectives.scores import score_instances

SHOWN = ("ap50", "mean_ap", "f1", "panoptic_quality", "aji", "absolute_count_error")


def at_size(network: Network, pairs: list[Pair], factor: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The predicted and the true label images, after resizing each pair."""
    for pair in pairs:
        scan, labels = pair.read(SPEC)
        height, width = (round(side * factor) for side in scan.grid[1:])
        truth = cv2.resize(labels[0].astype(np.int32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        yield network.segment(resize(scan.pixels[0], height, width)).instances, truth


def print_row(title: str, label_images: Iterator[tuple[np.ndarray, np.ndarray]]) -> None:
    rows = [score_instances(*pair) for pair in label_images]
    print("|", title, "|", " | ".join(f"{np.nanmean([row[score] for row in rows]):.3f}" for score in SHOWN), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds SET/test for each data set")
    parser.add_argument("--stardist", nargs=2, metavar=("PYTHON", "RUN"), help="its Python, and its trained run")
    options = parser.parse_args()
    print("| |", " | ".join(SHOWN), "|")
    for source in TEST_SETS:
        pairs = find_pairs(test := options.data / source / "test")
        for name in sorted(FACTS.keys() & kzoo.list_presets()):
            for factor in (1, 0.5, 3):
                print_row(f"{source}, {name}, {factor}x", at_size(kzoo.load_engine(name), pairs, factor))
        if options.stardist:
            python, run = options.stardist
            with TemporaryDirectory() as out:
                job(python, "stardist_peer", "save_labels", run, str(test / "images"), out)
                found = (np.load(Path(out, f"{pair.image.name.name}.npy")) for pair in pairs)
                truths = (read_mask(pair.mask).pixels[0, ..., 0] for pair in pairs)
                print_row(f"{source}, StarDist", zip(found, truths, strict=True))


if __name__ == "__main__":
    main()
