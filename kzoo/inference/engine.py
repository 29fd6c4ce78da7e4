"""The compiled engine: a preset's Keras model, converted once and run by OpenVINO. No Keras import."""

import hashlib
import os
import queue
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

from kzoo import __version__
from kzoo.cache import cache_folder
from kzoo.data.seen import Seen
from kzoo.errors import InputError
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import Preset
from kzoo.inference.export import convert
from kzoo.inference.network import Network
from kzoo.io.atomic import AnyPath
from kzoo.messages import log
from kzoo.spec import ImageSpec

EngineName = Literal["auto", "compiled", "keras"]


def load_engine(preset: AnyPath) -> "Engine":
    """A preset compiled for this CPU, with `segment` and `attention_maps` as on the Keras model.

    The first call for a set of weights converts them; later ones read the cache and import no Keras.

    Example:
        >>> kzoo.load_engine("cv_attention_unet_lgg").segment("slice.tif").save("tumour.geojson")
    """
    return Engine(open_preset(preset))


def network_for(preset: Preset, engine: EngineName = "auto") -> Network:
    """The compiled engine, or Keras where there is a GPU or where that is asked for."""
    if engine not in ("auto", "compiled", "keras"):
        raise InputError(f"`engine` must be auto, compiled or keras. Received: {engine!r}")
    if engine == "compiled" or (engine == "auto" and not _has_gpu()):
        return Engine(preset)
    from kzoo.hub.loading import build_model

    return build_model(preset).network


def _has_gpu() -> bool:
    tool = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and shutil.which("nvidia-smi")
    return bool(tool and subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU"))


def import_openvino() -> ModuleType:
    """OpenVINO's runtime without its converter, which reports each import to Intel."""
    converter = "openvino.tools.ovc"
    if "openvino" not in sys.modules:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if sys.modules.get(converter) is None:
            sys.modules.pop(converter, None)
    return openvino


class CompiledGraph:
    """An ONNX graph for one image, run on every core at once. Threads may share it."""

    def __init__(self, path: Path) -> None:
        # Left alone, some processors would compute in 16 bits.
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": "f32",
            "CACHE_DIR": str(path.parent),
        }
        compiled = import_openvino().Core().compile_model(str(path), "CPU", settings)
        self.output_names = [min(output.names, key=len) for output in compiled.outputs]
        self._compiled = compiled
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        requests = [self._request() for _ in batch]
        for request, image in zip(requests, batch, strict=True):
            request.get_input_tensor().data[0] = image
            request.start_async()
        for request in requests:
            request.wait()
        outputs = [
            np.concatenate([request.get_output_tensor(index).data for request in requests])
            for index in range(len(self.output_names))
        ]
        for request in requests:
            self._idle.put(request)
        return outputs

    def _request(self) -> Any:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return self._compiled.create_infer_request()


class Engine(Network):
    """See `load_engine`."""

    def __init__(self, preset: Preset) -> None:
        self._preset, config = preset, preset.config
        identity = [
            __version__,
            config.weights_sha256,
            config.architecture,
            config.arguments.model_dump(),
            config.spec.size,
        ]
        path = cache_folder() / "engines" / hashlib.sha256(repr(identity).encode()).hexdigest()[:32] / "model.onnx"
        try:
            self._graph = CompiledGraph(path)
        except RuntimeError:  # not made yet, or damaged
            log.info("Compiling these weights for this machine. It happens once.")
            convert(preset, path, "engine")
            self._graph = CompiledGraph(path)

    @property
    def spec(self) -> ImageSpec:
        return self._preset.config.spec

    @property
    def gate_names(self) -> list[str]:
        return self._graph.output_names[1:]

    def seen(self) -> Seen:
        return Seen.by(self._preset)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._graph.run(batch)
