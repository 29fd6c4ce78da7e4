"""The peers' side of each comparison, at their fastest settings. It runs in their environment."""

import json
import sys
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from benchmarks import inputs
from benchmarks.timing import seconds

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if not torch.version.cuda:  # PyPI's torchvision registers operators that the CPU build of torch lacks
    sys.modules.setdefault("torchvision._meta_registrations", ModuleType("unused"))


def has_gpu() -> bool:
    return DEVICE == "cuda"


def unet(classes: int = 1) -> Any:
    from segmentation_models_pytorch import Unet

    return Unet("resnet18", encoder_weights=None, classes=classes).eval()


def export(path: str) -> None:
    """With the channels last, as images come."""

    class ChannelsFirst(torch.nn.Module):
        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return images.permute(0, 3, 1, 2)

    torch.onnx.export(torch.nn.Sequential(ChannelsFirst(), unet()), (torch.zeros(1, 256, 256, 3),), path, dynamo=False)


@torch.inference_mode()
def predict(batch_size: int, compiled: bool = False) -> float:
    """Seconds an image, from an array to an array, in the faster memory format."""
    batch, times = torch.from_numpy(inputs.images(batch_size)).permute(0, 3, 1, 2), []

    def call(model: Any, batch: torch.Tensor) -> np.ndarray:
        return model(batch.to(DEVICE)).sigmoid().cpu().numpy()

    for layout in (torch.contiguous_format, torch.channels_last):
        model = unet().to(DEVICE, memory_format=layout)
        model = torch.compile(model) if compiled else model
        times.append(seconds(partial(call, model, batch.contiguous(memory_format=layout)), 2))
    return min(times) / batch_size


def distances() -> dict[str, float]:
    """Hausdorff, its 95th percentile and the mean, from one pass over the surfaces in each library."""
    from medpy.metric import binary
    from monai.metrics.utils import get_edge_surface_distance

    def with_monai(first: np.ndarray, second: np.ndarray) -> object:
        _, both, _ = get_edge_surface_distance(torch.from_numpy(first), torch.from_numpy(second), symmetric=True)
        return torch.cat(both).max(), max(one.quantile(0.95) for one in both), torch.cat(both).mean()

    def with_medpy(first: np.ndarray, second: np.ndarray) -> object:
        directed = vars(binary)["__surface_distances"]
        both = np.concatenate([directed(first, second), directed(second, first)])
        return both.max(), np.percentile(both, 95), both.mean()

    times = {}
    for name, *masks in inputs.mask_pairs():
        # MedPy transforms the whole image, so it is only ever the faster on small ones.
        peers = (with_monai, with_medpy) if masks[0].size <= 1024**2 else (with_monai,)
        times[name] = min(seconds(partial(peer, *masks), 0.3) for peer in peers)
    return times


def chan_vese() -> float:
    from skimage import data, segmentation

    return seconds(partial(segmentation.chan_vese, data.camera().astype(np.float32), tol=0, max_num_iter=100))


@torch.inference_mode()
def distance_transform(side: int) -> tuple[float, float]:
    """The time and the error."""
    from kornia import contrib

    call = partial(contrib.distance_transform, torch.from_numpy(inputs.scattered_mask(side))[None, None])
    return seconds(call), inputs.distance_error(call()[0, 0].numpy())


@torch.inference_mode()
def segment_folder(folder: str, out: str) -> None:
    """The plain script that a researcher would write. Its untrained network finds nothing, which saves it time."""
    from PIL import Image
    from skimage.measure import find_contours

    model, paths = unet().to(DEVICE, memory_format=torch.channels_last), sorted(Path(folder).glob("*.tif"))
    model.segmentation_head[0].bias.fill_(-100)
    for start in range(0, len(paths), 4):
        batch = np.stack([np.asarray(Image.open(path)) for path in paths[start : start + 4]]).astype(np.float32) / 255
        maps = model(torch.from_numpy(batch).permute(0, 3, 1, 2).to(DEVICE)).sigmoid()[:, 0].cpu().numpy()
        for path, probability in zip(paths[start:], maps, strict=False):
            Image.fromarray(probability > 0.5).save(Path(out, f"{path.stem}.png"))
            Path(out, f"{path.stem}.json").write_text(json.dumps([c.tolist() for c in find_contours(probability, 0.5)]))
