"""Trains segmentation_models.pytorch's U-Net from ImageNet, on the examples of a region preset's recipe.

    python scripts/train_peer.py unet_cbam_mlp_isic DATA RUNS --steps 3000

It writes `RUNS/peer_NAME.safetensors`. With `--validate` it prints the validation scores.
"""

import json
import time
from functools import partial
from pathlib import Path

from benchmarks.peer_training import Batches, Peer
from long_run.schedule import parse_options
from regions.recipes import PRESETS
from regions.scenes import Scenes
from regions.validation import validate_on
from safetensors.torch import save_file


def train(name: str, data: Path, runs: Path, validate: bool, steps: int, batch_size: int, workers: int) -> None:
    scenes = Scenes(PRESETS[name], data, holds_out=validate)
    peer = Peer(scenes.spec).from_imagenet()
    peer.fit(Batches(partial(scenes.batch, batch_size), steps).loaded_by(workers), rate=8e-4, weight_decay=0.03)
    weights = {key: tensor.half().contiguous() for key, tensor in peer.model.state_dict().items()}
    runs.mkdir(parents=True, exist_ok=True)
    save_file(weights, runs / f"peer_{name}.safetensors")
    print(name, f"{time.process_time() / 60:.0f} core-minutes", json.dumps(validate_on(peer, scenes.validation)))


if __name__ == "__main__":
    train(**vars(parse_options(__doc__, PRESETS, may_be_timed=False)))
