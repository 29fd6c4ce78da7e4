"""Trains segmentation_models.pytorch's U-Net in a usual mixed-precision loop, on kzoo's data and augmentation."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.peers import DEVICE, unet
from kzoo.core.spec import ImageSpec
from kzoo.data import Augmentation, find_pairs
from kzoo.data.prefetching import usable_cores
from kzoo.data.samples import load_folder
from kzoo.inference import Network

if not torch.version.cuda:  # PyPI's torchvision registers operators that the CPU build of torch lacks
    sys.modules.setdefault("torchvision._meta_registrations", ModuleType("unused"))
cv2.setNumThreads(0)  # PyTorch forks a worker for each core, and OpenCV's own threads do not survive that


class Examples(torch.utils.data.Dataset):
    """All the augmented examples of a run, in order."""

    def __init__(self, folder: Path, spec: ImageSpec, recipe: dict[str, Any]) -> None:
        self.spec, self.augment = spec, Augmentation(**recipe["augment"] if recipe["augment"] is not True else {})
        self.arrays = [sample.read() for sample in load_folder(find_pairs(folder), spec).train]
        odds = np.array([recipe["object_weight"] if mask.any() else 1.0 for _, mask in self.arrays])
        count = recipe["epochs"] * recipe["steps_per_epoch"] * recipe["batch_size"]
        self.order = np.random.default_rng(0).choice(len(odds), count, p=odds / odds.sum())

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        image, mask = self.arrays[self.order[index]]
        return self.augment(image, mask, np.random.default_rng(index), self.spec)


class Peer(Network):
    """The peer's U-Net, in the form that `kzoo.evaluate` scores."""

    def __init__(self, spec: ImageSpec) -> None:
        self._spec, self.model = spec, unet().to(DEVICE, memory_format=torch.channels_last)

    @property
    def spec(self) -> ImageSpec:
        return self._spec

    @torch.inference_mode()
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return [self.model(_normalised(torch.from_numpy(batch))).permute(0, 2, 3, 1).cpu().numpy()]

    def fit(
        self,
        examples: Examples,
        recipe: dict[str, Any],
        compiled: bool = False,
        after_step: Callable[[int], None] | None = None,
    ) -> float:
        """Trains at PyTorch's usual fast settings, and returns the images a second."""
        from segmentation_models_pytorch.losses import DiceLoss

        torch.backends.cudnn.benchmark = True
        forward = torch.compile(self.model) if compiled else self.model
        on_gpu, rate = DEVICE == "cuda", recipe["learning_rate"]
        batches = torch.utils.data.DataLoader(
            examples, recipe["batch_size"], num_workers=usable_cores(), pin_memory=on_gpu
        )
        optimizer = torch.optim.AdamW(
            self.model.train().parameters(), rate, weight_decay=recipe["weight_decay"], fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, len(batches), pct_start=0.04)
        scaler, dice, start = torch.GradScaler(DEVICE, enabled=on_gpu), DiceLoss("binary"), time.perf_counter()
        for step, (images, masks) in enumerate(batches):
            with torch.autocast(DEVICE, enabled=on_gpu):
                logits, truth = (
                    forward(_normalised(images)).float(),
                    masks.to(DEVICE, non_blocking=True)[:, None].float(),
                )
            optimizer.zero_grad()
            scaler.scale(
                dice(logits, truth) + torch.nn.functional.binary_cross_entropy_with_logits(logits, truth)
            ).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            if after_step:
                after_step(step)
        self.model.eval()
        return len(examples) / (time.perf_counter() - start)


def _normalised(images: torch.Tensor) -> torch.Tensor:
    return (images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) - 114.5) / 57.6
