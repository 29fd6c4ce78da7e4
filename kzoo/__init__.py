"""Outlines things in biomedical images, on TensorFlow, JAX or PyTorch.

Example:
    >>> result = kzoo.from_preset("cv_attention_unet_lgg").segment("slice.tif")
    >>> result.save("tumour.geojson")
"""

from typing import TYPE_CHECKING

from kzoo._lazy import lazy_attributes
from kzoo.errors import InputError, KzooError, PresetError, TrainingError

if TYPE_CHECKING:
    from kzoo import contours, data, io, layers, losses, metrics, models, training
    from kzoo.contours import find_contours
    from kzoo.evaluation import evaluate
    from kzoo.hub.catalogue import list_presets
    from kzoo.hub.loading import from_preset
    from kzoo.hub.upload import upload_preset
    from kzoo.inference.engine import load_engine
    from kzoo.inference.export import export_onnx
    from kzoo.spec import ImageSpec
    from kzoo.training import train

__version__ = "0.1.0"
__all__ = [
    "ImageSpec",
    "InputError",
    "KzooError",
    "PresetError",
    "TrainingError",
    "contours",
    "data",
    "evaluate",
    "export_onnx",
    "find_contours",
    "from_preset",
    "io",
    "layers",
    "list_presets",
    "load_engine",
    "losses",
    "metrics",
    "models",
    "train",
    "training",
    "upload_preset",
]

_SUBMODULES = ("contours", "data", "io", "layers", "losses", "metrics", "models", "training")
__getattr__ = lazy_attributes(
    __name__,
    {name: name for name in _SUBMODULES}
    | {
        "ImageSpec": "spec",
        "evaluate": "evaluation",
        "export_onnx": "inference.export",
        "find_contours": "contours",
        "from_preset": "hub.loading",
        "list_presets": "hub.catalogue",
        "load_engine": "inference.engine",
        "train": "training",
        "upload_preset": "hub.upload",
    },
)


def __dir__() -> list[str]:
    return __all__
