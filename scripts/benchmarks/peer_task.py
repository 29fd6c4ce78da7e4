"""What a user would write with segmentation_models.pytorch for a small labelled folder."""

from pathlib import Path

import numpy as np

import kzoo
from benchmarks.peer_training import Batches, Peer
from kzoo.data import Augmentation, find_pairs
from kzoo.data.batches import TrainingBatches
from kzoo.data.samples import load_folder

# Where resizing to 256² plainly does not suit, a user would notice.
_SPECS = {"drive": kzoo.ImageSpec(tiled=True), "hippocampus": kzoo.ImageSpec(size=64, volumetric=True)}
_VARIATION = Augmentation.none(flip=0.5, rotation=30, zoom=0.15, brightness=0.2, contrast=0.1)


def small_task(folder: str, seconds: float) -> float:
    """The mean test Dice, after so many seconds of CPU time in the training loop."""
    task = Path(folder)
    data = load_folder(find_pairs(task / "train"), _SPECS.get(task.name, kzoo.ImageSpec()))
    batches, peer = TrainingBatches(data, 4, _VARIATION, seed=0), Peer(data.spec).from_imagenet()

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        images, masks = batches.at(step)
        return images, masks if len(data.spec.classes) > 1 else 255 * masks

    peer.fit(Batches(batch_at, 10**6).loaded_by(0), rate=2e-3, weight_decay=0.01, seconds=seconds)
    return float(np.nanmean([case["dice"] for case in kzoo.evaluate(task / "test", peer).cases]))
