"""Makes an ONNX graph's wide convolutions compute in 8-bit integers, which a CPU does about twice as fast."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info
from onnx.numpy_helper import from_array, to_array

Ranges = Mapping[str, tuple[float, float]]  # by a convolution's name, the least and the largest value that it takes
_LEAST_FILTERS = 8  # the narrow convolutions, which give logits and level sets, need their precision
_KEPT_SHARE = 0.9  # of the images have no value cut off


def in_int8(graph: bytes, ranges: Ranges, kernel_bits: int) -> bytes:
    """The same graph with the input and the kernel rounded, in each convolution that has a range."""
    model = onnx.load_from_string(graph)
    kernels = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}

    def constant(name: str, value: Any) -> str:
        model.graph.initializer.append(from_array(np.asarray(value), name))
        return name

    nodes, rounded = [], set()
    for node in model.graph.node:
        if node.op_type == "Conv" and node.name in ranges:
            maps, kernel, own = node.input[0], kernels[node.input[1]], node.output[0]
            if maps not in rounded:  # it is rounded once, however many convolutions take it
                rounded.add(maps)
                low, high = ranges[node.name]
                step, zero = (high / 255, np.uint8(0)) if low >= 0 else (max(high, -low) / 127, np.int8(0))
                scale = [constant(f"{maps}/step", np.float32(step or 1)), constant(f"{maps}/zero", zero)]
                nodes.append(make_node("QuantizeLinear", [maps, *scale], [f"{maps}/whole"]))
                nodes.append(make_node("DequantizeLinear", [f"{maps}/whole", *scale], [f"{maps}/rounded"]))
            steps = np.abs(kernel).max((1, 2, 3)).clip(1e-12) / (2 ** (kernel_bits - 1) - 2)  # rounding may add one
            whole = constant(f"{own}/whole kernel", _rounded(kernel / steps[:, None, None, None]))
            nodes.append(
                make_node("DequantizeLinear", [whole, constant(f"{own}/steps", steps)], [f"{own}/kernel"], axis=0)
            )
            node.input[:2] = f"{maps}/rounded", f"{own}/kernel"
        nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _rounded(kernel: np.ndarray) -> np.ndarray:
    """Each weight's rounding error is carried to the next one. Neighbouring pixels are alike, so the errors cancel."""
    totals = np.rint(kernel.reshape(*kernel.shape[:2], -1).cumsum(-1))
    return np.diff(totals, prepend=0).reshape(kernel.shape).astype(np.int8)


def measure_ranges(graph: bytes, images: Iterable[np.ndarray], core: Any) -> dict[str, tuple[float, float]]:
    """The ranges of the wide convolutions, over some images of the graph's size. `core` is OpenVINO's."""
    model = onnx.load_from_string(graph)
    wide = {tensor.name for tensor in model.graph.initializer if tensor.dims and tensor.dims[0] >= _LEAST_FILTERS}
    taken = {node.name: node.input[0] for node in model.graph.node if node.op_type == "Conv" and node.input[1] in wide}
    model.graph.ClearField("output")
    model.graph.output.extend(
        make_tensor_value_info(maps, onnx.TensorProto.FLOAT, None) for maps in set(taken.values())
    )
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings)
    found = (compiled(np.float32(image[None])) for image in images)
    ends = np.array([[(outputs[maps].min(), outputs[maps].max()) for maps in taken.values()] for outputs in found])
    lows, highs = ends[..., 0].min(0), np.quantile(ends[..., 1], _KEPT_SHARE, axis=0)
    return {name: (float(low), float(high)) for name, low, high in zip(taken, lows, highs, strict=True)}
