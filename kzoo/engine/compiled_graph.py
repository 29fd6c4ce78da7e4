"""Compiles an ONNX graph for this CPU with OpenVINO, and runs it."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from kzoo.core.cache import cache_key, read_sealed, write_sealed

FEATURES = "features"  # the name of the one output that is not a map
_CPU_PROPERTIES = ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "OPTIMIZATION_CAPABILITIES")
_first_use = threading.Lock()


class CompiledGraph:
    """An ONNX graph for one image, run on every core at once. Threads may share it.

    Args:
        onnx_graph: Returns the graph. It is called only if `folder` has no sound compiled copy.
        folder: Where the compiled copy is kept.
        key: What the graph was made from. A copy made from anything else is not used.
        bfloat16: Whether to compute in bfloat16 on a processor that has instructions for it.
    """

    def __init__(self, onnx_graph: Callable[[], bytes], folder: Path, key: str, bfloat16: bool = False) -> None:
        self._compiled = self._load(onnx_graph, folder, key, bfloat16)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # The first time that OpenVINO shows a tensor to NumPy, it lets go of the GIL while it holds a C++ lock.
        # A second thread then waits for that lock with the GIL in hand, for ever. So the first run is made alone.
        with _first_use:
            self.output_names = [min(output.names, key=len) for output in self._compiled.outputs]
            self.run(np.zeros(tuple(self._compiled.input().shape), np.uint8))

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        """Each output, for a batch of any length."""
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

    def _load(self, onnx_graph: Callable[[], bytes], folder: Path, key: str, bfloat16: bool) -> Any:
        """OpenVINO's own cache is not used, because it runs a damaged file without a word."""
        openvino = import_openvino()
        core = openvino.Core()
        bfloat16 = bfloat16 and has_bfloat16(core)  # left alone, OpenVINO would also take float16 on Arm
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32"}
        processor = [core.get_property("CPU", name) for name in _CPU_PROPERTIES]
        key = cache_key(key, openvino.get_version(), processor, settings)
        path = folder / f"{key}.blob"  # so that different machines can share a cache
        if blob := read_sealed(path, key):
            # OpenVINO uses this memory without a copy, so it must last as long as the graph.
            self._blob = np.frombuffer(blob, np.uint8)
            with _first_use:
                tensor = openvino.Tensor(self._blob, shared_memory=True)
            with suppress(RuntimeError):  # made on a CPU that differs in a way that those properties do not show
                return core.import_model(tensor, "CPU", settings)
        compiled = core.compile_model(core.read_model(onnx_graph()), "CPU", settings)
        write_sealed(path, key, compiled.export_model().getvalue())
        return compiled

    def _request(self) -> Any:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return self._compiled.create_infer_request()


def has_bfloat16(core: Any = None) -> bool:
    """Whether this processor has instructions for bfloat16, which OpenVINO then prefers."""
    openvino = import_openvino()
    return bool((core or openvino.Core()).get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16)


def import_openvino() -> ModuleType:
    """OpenVINO's runtime without its converter, which reports each import to Intel."""
    converter = "openvino.tools.ovc"
    with _first_use:
        if "openvino" not in sys.modules:
            sys.modules[converter] = None  # type: ignore[assignment]
        try:
            import openvino
        finally:
            if sys.modules.get(converter) is None:
                sys.modules.pop(converter, None)
    return openvino
