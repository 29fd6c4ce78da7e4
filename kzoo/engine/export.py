"""Exports a preset to ONNX, from any backend."""

import os
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from kzoo.core.atomic import AnyPath, replacing
from kzoo.core.errors import KzooError
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import Preset

if TYPE_CHECKING:
    from kzoo.models import Segmenter

OPSET = 17
# The child imports this very copy of kzoo, whose source names the cached graph, even if another is installed.
_START = """
import sys
sys.path.insert(0, {home!r})
import kzoo
sys.path[:] = {paths!r}
from kzoo.engine.onnx_graph import main
main()
"""


def export_onnx(preset: "AnyPath | Segmenter", path: AnyPath) -> None:
    """Writes an ONNX model from `image`, float32 of any batch and size in 0..255, to `probability`.

    Args:
        preset: A preset's name, folder or Hub address, or a model.
        path: The file to write.

    Example:
        >>> kzoo.export_onnx("cv_attention_unet_lgg", "lgg.onnx")
    """
    if Path(path).suffix.lower() != ".onnx":
        raise KzooError(f"{path}: the name must end in .onnx")
    if isinstance(preset, str | os.PathLike):
        opened = open_preset(preset)
        with replacing(path) as draft:
            draft.write_bytes(convert(opened, "free"))
        return
    with TemporaryDirectory() as folder:
        preset.save_to_preset(folder)
        export_onnx(folder, path)


def is_installed(package: str) -> bool:
    """Whether a new process could import it. In this one, the `kzoo` command may have blocked TensorFlow."""
    return PathFinder.find_spec(package) is not None


def convert(preset: Preset, kind: Literal["free", "whole", "template"]) -> bytes:
    """Runs `onnx_graph` in a process of its own, because only the TensorFlow backend leaves sizes free."""
    if not preset.config.is_built_in:
        raise KzooError("Only kzoo's own classes can be converted to ONNX. Run this model with engine='keras'.")
    if not is_installed("tensorflow"):
        raise KzooError("Converting a model to ONNX takes TensorFlow. Install it, or use --engine keras.")
    settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    settings["TF2ONNX_CATCH_ERRORS"] = "FALSE"  # or it copies the whole graph before each of its passes
    start = _START.format(home=str(Path(__file__).parents[2]), paths=[entry for entry in sys.path if entry])
    with TemporaryDirectory() as folder:
        graph = Path(folder, "model.onnx")
        # -P keeps the working folder, which may be a downloaded preset, off the import path.
        finished = subprocess.run(
            [sys.executable, "-P", "-c", start, kind, str(preset.weights), str(graph)],
            input=preset.config.model_dump_json(),
            env=os.environ | settings,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            cause = (finished.stderr.strip().splitlines() or [f"exit status {finished.returncode}"])[-1]
            raise KzooError(f"Could not convert the model to ONNX: {cause}")
        return graph.read_bytes()
