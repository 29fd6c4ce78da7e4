"""Exports a preset to ONNX, from any backend."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from kzoo.errors import KzooError
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import Preset
from kzoo.io.atomic import AnyPath, replacing

if TYPE_CHECKING:
    from kzoo.models import Segmenter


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
        convert(open_preset(preset), path, "free")
        return
    with TemporaryDirectory() as folder:
        preset.save_to_preset(folder)
        export_onnx(folder, path)


def convert(preset: Preset, path: AnyPath, kind: str) -> None:
    """Runs `onnx_graph` in a process of its own, because only the TensorFlow backend leaves sizes free."""
    settings = {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    settings["TF2ONNX_CATCH_ERRORS"] = "FALSE"  # or it copies the whole graph before each of its passes
    # -P keeps the working folder, which may be a downloaded preset, off the import path.
    start = f"import sys; sys.path[:] = {[entry for entry in sys.path if entry]!r}; "
    start += f"sys.path.append({str(Path(__file__).parents[2])!r}); from kzoo.inference.onnx_graph import main; main()"
    with replacing(path) as draft:
        finished = subprocess.run(
            [sys.executable, "-P", "-c", start, kind, str(preset.weights), str(draft)],
            input=preset.config.model_dump_json(),
            env=os.environ | settings,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if finished.returncode:
            cause = (finished.stderr.strip().splitlines() or [f"exit status {finished.returncode}"])[-1]
            raise KzooError(f"Could not convert the model to ONNX: {cause}")
