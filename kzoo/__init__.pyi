from . import contours, data, io, layers, losses, metrics, models, training
from .batch.drawn import read_outlines
from .batch.measuring import measure
from .batch.run import segment_files
from .contours import find_contours
from .core.errors import InputError, KzooError, PresetError, TrainingError
from .core.spec import ImageSpec
from .engine.bioimageio import export_bioimageio
from .engine.compiled import load_engine
from .engine.export import export_onnx
from .engine.opening import segment
from .evaluation import evaluate
from .hub.catalogue import list_presets
from .hub.loading import from_preset
from .hub.upload import upload_preset
from .training import train

__version__: str
__all__ = [
    "ImageSpec",
    "InputError",
    "KzooError",
    "PresetError",
    "TrainingError",
    "contours",
    "data",
    "evaluate",
    "export_bioimageio",
    "export_onnx",
    "find_contours",
    "from_preset",
    "io",
    "layers",
    "list_presets",
    "load_engine",
    "losses",
    "measure",
    "metrics",
    "models",
    "read_outlines",
    "segment",
    "segment_files",
    "train",
    "training",
    "upload_preset",
]
