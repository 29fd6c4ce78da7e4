"""Trains segmentation_models.pytorch's U-Net from ImageNet, on the examples of a region preset's recipe.

    python scripts/train_peer.py unet_cbam_mlp_isic DATA RUNS --minutes 60

It writes `RUNS/peer_NAME.safetensors`, which `compare_runs.py` scores. The minutes are CPU time in the training loop.
"""

import json
from functools import partial
from pathlib import Path

from benchmarks.peer_training import Batches, Peer
from long_run.schedule import parse_options
from regions.recipes import IMAGENET_RATE, PRESETS
from regions.scenes import Scenes
from regions.validation import validate_on
from safetensors.torch import save_file


def train(
    name: str, data: Path, runs: Path, validate: bool, minutes: float | None, batch_size: int, workers: int
) -> None:
    scenes = Scenes(PRESETS[name], data, holds_out=validate)
    peer = Peer(scenes.spec).from_imagenet()
    batches = Batches(partial(scenes.batch, batch_size), 10**6).loaded_by(workers)
    steps = list[int]()
    peer.fit(batches, rate=IMAGENET_RATE, weight_decay=0.03, after_step=steps.append, seconds=60 * (minutes or 60))
    weights = {key: tensor.contiguous() for key, tensor in peer.model.state_dict().items()}
    runs.mkdir(parents=True, exist_ok=True)
    save_file(weights, runs / f"peer_{name}.safetensors")
    print(name, f"{len(steps)} steps", json.dumps(validate_on(peer, scenes.validation)))


if __name__ == "__main__":
    train(**vars(parse_options(__doc__, PRESETS)))
