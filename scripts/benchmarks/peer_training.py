"""Trains segmentation_models.pytorch's U-Net in a usual mixed-precision loop, on kzoo's data and augmentation."""

import sys
from collections.abc import Callable
from types import ModuleType

import cv2
import numpy as np
import torch

from benchmarks.peers import DEVICE, unet
from kzoo.core.spec import ImageSpec
from kzoo.engine.compiled_graph import low_precisions
from kzoo.inference import Network

if not torch.version.cuda:  # PyPI's torchvision registers operators that the CPU build of torch lacks
    sys.modules.setdefault("torchvision._meta_registrations", ModuleType("unused"))
cv2.setNumThreads(0)  # PyTorch forks a worker for each core, and OpenCV's own threads do not survive that


ON_GPU = DEVICE == "cuda"


class Batches(torch.utils.data.Dataset):
    """The batches of a run, from a function of the step."""

    def __init__(self, batch_at: Callable[[int], tuple[np.ndarray, ...]], steps: int) -> None:
        self.batch_at, self.steps = batch_at, steps

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return self.batch_at(step)

    def loaded_by(self, workers: int) -> torch.utils.data.DataLoader:
        """In order, from so many processes."""
        return torch.utils.data.DataLoader(self, batch_size=None, num_workers=workers, pin_memory=ON_GPU)


class Peer(Network):
    """The peer's U-Net, in the form that `kzoo.evaluate` scores."""

    def __init__(self, spec: ImageSpec) -> None:
        self._spec, self.model = spec, unet().to(DEVICE, memory_format=torch.channels_last)

    @property
    def spec(self) -> ImageSpec:
        return self._spec

    @torch.inference_mode()
    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return [self.model(normalised(torch.from_numpy(batch))).permute(0, 2, 3, 1).cpu().numpy()]

    def fit(
        self,
        batches: torch.utils.data.DataLoader,
        rate: float,
        weight_decay: float,
        compiled: bool = False,
        after_step: Callable[[int], None] | None = None,
    ) -> None:
        """Trains at PyTorch's usual fast settings, on uint8 images and the object's share of each pixel in 0..255."""
        from segmentation_models_pytorch.losses import DiceLoss

        torch.backends.cudnn.benchmark = True
        forward = torch.compile(self.model) if compiled else self.model
        optimizer = torch.optim.AdamW(self.model.train().parameters(), rate, weight_decay=weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, len(batches), pct_start=0.04)
        is_mixed = ON_GPU or "bfloat16" in low_precisions()
        scaler, dice = torch.GradScaler(DEVICE, enabled=ON_GPU), DiceLoss("binary")
        for step, (images, masks) in enumerate(batches):
            with torch.autocast(DEVICE, enabled=is_mixed):
                logits = forward(normalised(images)).float()
            truth = masks.to(DEVICE, non_blocking=True).reshape(logits.shape) / 255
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


def normalised(images: torch.Tensor) -> torch.Tensor:
    """Uint8 images as the network takes them, on its device."""
    return (images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) - 114.5) / 57.6
