"""Prints the test Dice of `kzoo train` on a few of a set's images, and on strokes alone. See docs/figures.md."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

import kzoo

# How many images, and whether they have only strokes.
TRIALS = {"1": (1, False), "3": (3, False), "10": (10, False), "strokes": (10, True)}


def strokes_in(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A straight stroke through each class and the background, clear of their edges. Values are 1 more than labels."""
    painted = np.zeros_like(mask)
    for label in np.unique(mask):
        depth = cv2.distanceTransform(np.pad(mask == label, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        middle, angle = np.array(cv2.minMaxLoc(depth)[3]), rng.uniform(0, np.pi)
        reach = max(mask.shape) * np.array([np.cos(angle), np.sin(angle)])
        start, end = np.array([middle - reach, middle + reach]).astype(int).tolist()
        line = cv2.line(np.zeros_like(mask), start, end, 1, 2)
        painted[(line > 0) & (depth >= 2)] = label + 1
    return painted


def measure(task: Path, trial: str, minutes: float, scratch: Path) -> None:
    (count, is_sparse), rng = TRIALS[trial], np.random.default_rng(0)
    pairs, shares = kzoo.data.find_pairs(task / "train"), []
    (folder := scratch / "train").mkdir()
    for index in rng.permutation(len(pairs))[:count]:
        scan, labels = pairs[index].read(kzoo.ImageSpec())
        mask = labels[0].astype(np.uint8)
        if is_sparse:
            shares.append(np.mean((mask := strokes_in(mask, rng)) > 0))
        Image.fromarray(scan.pixels[0]).save(folder / f"{index}.png")
        Image.fromarray(mask).save(folder / f"{index}_mask.png")
    options = ["--out", str(scratch / "model"), "--minutes", str(minutes), *["--sparse"] * is_sparse]
    subprocess.run([sys.executable, "-m", "kzoo", "train", str(folder), *options], check=True, stdout=sys.stderr)
    # The test masks number the classes from 1, also where the strokes numbered them from 2.
    classes = kzoo.load_engine(scratch / "model").spec.classes
    cases = kzoo.evaluate(task / "test", scratch / "model", labels={name: n for n, name in enumerate(classes, 1)}).cases
    painted = f", on {np.mean(shares):.1%} of the pixels" if shares else ""
    print(f"| {trial}{painted} | {np.nanmean([case['dice'] for case in cases]):.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="holds train and test, with colour pictures and masks of 0, 1, 2...")
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--minutes", type=float, default=1.5)
    options = parser.parse_args()
    for trial in options.only:
        with TemporaryDirectory() as scratch:
            measure(options.task, trial, options.minutes, Path(scratch))


if __name__ == "__main__":
    main()
