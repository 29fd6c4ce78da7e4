"""Compiles an ONNX graph for this CPU with OpenVINO, and runs it."""

import queue
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from kzoo.core.cache import cache_key, read_sealed, write_sealed
from kzoo.core.spec import LowPrecision

FEATURES = "features"  # the name of the one output that is not a map
_CPU_PROPERTIES = ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "OPTIMIZATION_CAPABILITIES")
_KERNEL_BITS = {"int8": 8, "int7": 7}
_first_use = threading.Lock()


class CompiledGraph:
    """An ONNX graph for one image, run on every core at once. Threads may share it.

    Args:
        onnx_graph: Returns the graph. It is called only if `folder` has no sound compiled copy.
        folder: Where the compiled copy is kept.
        key: What the graph was made from. A copy made from anything else is not used.
        allowed: The precisions that may stand in for float32. The fastest that the processor has is taken.
        ranges: For 8-bit integers; see `kzoo.engine.int8`.
    """

    def __init__(
        self,
        onnx_graph: Callable[[], bytes],
        folder: Path,
        key: str,
        allowed: Sequence[LowPrecision] = (),
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self._ranges = ranges or {}
        self._compiled = self._load(onnx_graph, folder, key, allowed)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        # The first time that OpenVINO shows a tensor to NumPy, it lets go of the GIL while it holds a C++ lock.
        # A second thread then waits for that lock with the GIL in hand, for ever. So the first run is made alone.
        with _first_use:
            self.output_names = [min(output.names, key=len) for output in self._compiled.outputs]
            self.output_side = self.run(np.zeros(tuple(self._compiled.input().shape), np.uint8))[0].shape[1]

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

    def _load(self, onnx_graph: Callable[[], bytes], folder: Path, key: str, allowed: Sequence[LowPrecision]) -> Any:
        """OpenVINO's own cache is not used, because it runs a damaged file without a word."""
        openvino = import_openvino()
        core = openvino.Core()
        self.precision = next((one for one in low_precisions(core) if one in allowed), "float32")
        bfloat16 = self.precision == "bfloat16"  # left alone, OpenVINO would also take float16 on Arm
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32"}
        processor = [core.get_property("CPU", name) for name in _CPU_PROPERTIES]
        key = cache_key(key, openvino.get_version(), processor, settings, self.precision, self._ranges)
        path = folder / f"{key}.blob"  # so that different machines can share a cache
        if blob := read_sealed(path, key):
            # OpenVINO uses this memory without a copy, so it must last as long as the graph.
            self._blob = np.frombuffer(blob, np.uint8)
            with _first_use:
                tensor = openvino.Tensor(self._blob, shared_memory=True)
            with suppress(RuntimeError):  # made on a CPU that differs in a way that those properties do not show
                return core.import_model(tensor, "CPU", settings)
        graph = onnx_graph()
        if self.precision in _KERNEL_BITS:
            from kzoo.engine.int8 import in_int8  # onnx is slow to import

            graph = in_int8(graph, self._ranges, _KERNEL_BITS[self.precision])
        compiled = core.compile_model(core.read_model(graph), "CPU", settings)
        write_sealed(path, key, compiled.export_model().getvalue())
        return compiled

    def _request(self) -> Any:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return self._compiled.create_infer_request()


def run_each(graph: bytes, images: np.ndarray) -> np.ndarray:
    """The first output of an ONNX graph of any size, in float32. Images go one by one, which takes less memory."""
    core = import_openvino().Core()
    network = core.compile_model(core.read_model(graph), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return np.concatenate([network(image[None])[0] for image in images])


def low_precisions(core: Any = None) -> list[LowPrecision]:
    """Those in which this processor is faster than in float32, the fastest first."""
    openvino = import_openvino()
    core = core or openvino.Core()
    if core.get_property("CPU", "DEVICE_ARCHITECTURE") != "intel64":
        return []
    # Every processor with bfloat16 has VNNI. Others may add pairs of products in 16 bits, which full kernels overflow.
    has_bfloat16 = core.get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16
    return ["int8", "int7", "bfloat16"] if has_bfloat16 else ["int7"]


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
