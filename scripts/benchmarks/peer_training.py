"""Trains segmentation_models.pytorch's U-Net in a usual mixed-precision loop, on kzoo's data and augmentation."""

import time
from collections.abc import Callable

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from benchmarks.peers import DEVICE, unet
from kzoo.core.spec import ImageSpec
from kzoo.engine.compiled_graph import low_precisions
from kzoo.inference import Network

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
        outputs = len(spec.classes) + 1 if len(spec.classes) > 1 else 1
        self._spec, self.model = spec, unet(outputs).to(DEVICE, memory_format=torch.channels_last)

    def from_imagenet(self) -> "Peer":
        """Gives its encoder the weights that kzoo's start from."""
        from kzoo.models.imagenet import imagenet_file  # it imports Keras

        self.model.encoder.load_state_dict(load_file(imagenet_file()))
        return self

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
        seconds: float = np.inf,
    ) -> None:
        """Trains at PyTorch's usual fast settings, until the batches or the seconds of CPU time run out.

        Images are uint8. Masks are the object's share of each pixel in 0..255 or, with several classes, their numbers.
        """
        torch.backends.cudnn.benchmark = True
        forward = torch.compile(self.model) if compiled else self.model
        optimizer = torch.optim.AdamW(self.model.train().parameters(), rate, weight_decay=weight_decay, fused=True)
        is_mixed = ON_GPU or "bfloat16" in low_precisions()
        scaler, start = torch.GradScaler(DEVICE, enabled=ON_GPU), time.process_time()
        for step, (images, masks) in enumerate(batches):
            if (done := max(step / len(batches), (time.process_time() - start) / seconds)) >= 1:
                break
            optimizer.param_groups[0]["lr"] = rate * min(done / 0.05 + 0.1, float(1 + np.cos(np.pi * done)) / 2)
            with torch.autocast(DEVICE, enabled=is_mixed):
                logits = forward(normalised(images)).float()
            optimizer.zero_grad()
            scaler.scale(_loss(logits, masks.to(DEVICE, non_blocking=True))).backward()
            scaler.step(optimizer)
            scaler.update()
            if after_step:
                after_step(step)
        self.model.eval()


def _loss(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """Dice plus cross-entropy."""
    from segmentation_models_pytorch.losses import DiceLoss

    if logits.shape[1] > 1:
        truth = masks.reshape(logits[:, 0].shape).long()
        return DiceLoss("multiclass")(logits, truth) + torch.nn.functional.cross_entropy(logits, truth)
    truth = masks.reshape(logits.shape) / 255
    return DiceLoss("binary")(logits, truth) + torch.nn.functional.binary_cross_entropy_with_logits(logits, truth)


def normalised(images: torch.Tensor) -> torch.Tensor:
    """Uint8 images as the network takes them, on its device."""
    return (images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) - 114.5) / 57.6
