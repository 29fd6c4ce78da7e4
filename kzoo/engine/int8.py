"""Makes an ONNX graph's wide convolutions compute in 8-bit integers, which a CPU does about twice as fast.

A preset holds no images, so the range of each layer's values is found on drawn ones.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info
from onnx.numpy_helper import from_array, to_array

_LEAST_FILTERS = 8  # the narrow convolutions, which give logits and level sets, need their precision
_DRAWINGS = 48
_KEPT_SHARE = 0.9  # of the drawings have no value cut off


def in_int8(graph: bytes, core: Any, kernel_bits: int) -> bytes:
    """The same graph with each wide convolution's input and kernel rounded. `core` is OpenVINO's."""
    model = onnx.load_from_string(graph)
    kernels = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}

    def is_wide(node: onnx.NodeProto) -> bool:
        return node.op_type == "Conv" and len(kernels.get(node.input[1], ())) >= _LEAST_FILTERS

    def constant(name: str, value: Any) -> str:
        model.graph.initializer.append(from_array(np.asarray(value), name))
        return name

    ranges = _ranges(graph, sorted({node.input[0] for node in model.graph.node if is_wide(node)}), core)
    nodes = []
    for node in model.graph.node:
        if is_wide(node):
            maps, kernel, own = node.input[0], kernels[node.input[1]], node.output[0]
            if maps in ranges:  # it is rounded once, however many convolutions take it
                low, high = ranges.pop(maps)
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


def _ranges(graph: bytes, names: list[str], core: Any) -> dict[str, tuple[float, float]]:
    """The least and the largest value of each named tensor, over the drawings."""
    if not names:
        return {}
    model = onnx.load_from_string(graph)
    model.graph.ClearField("output")
    model.graph.output.extend(make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    compiled = core.compile_model(
        core.read_model(model.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    _, side, _, channels = compiled.input().shape
    found = (compiled(drawing[None]) for drawing in _drawings(side, channels))
    ends = np.array([[(outputs[name].min(), outputs[name].max()) for name in names] for outputs in found])
    lows, highs = ends[..., 0].min(0), np.quantile(ends[..., 1], _KEPT_SHARE, axis=0)
    return {name: (float(low), float(high)) for name, low, high in zip(names, lows, highs, strict=True)}


def _drawings(side: int, channels: int) -> Iterator[np.ndarray]:
    """Ovals of many sizes and shades, on dark and light fields, grey and coloured. They are the same each time."""
    rng = np.random.default_rng(0)
    for index in range(_DRAWINGS):
        count = int(np.exp(rng.uniform(0.5, 5.5)))
        numbers = np.zeros((side, side), np.uint8)
        for number in range(1, count + 1):
            axes = side / np.sqrt(count) * rng.uniform(0.25, 0.7, 2)
            cv2.ellipse(numbers, (rng.uniform(0, side, 2).tolist(), axes.tolist(), rng.uniform(0, 180)), number, -1)
        field, objects = rng.permutation([rng.uniform(0, 100), rng.uniform(120, 250)])
        shades = np.append(field, rng.normal(objects, 25, count))[:, None] + index % 2 * rng.normal(0, 25, channels)
        image = shades[numbers] + rng.normal(0, rng.uniform(0, 20), (side, side, 1))
        blurred = cv2.GaussianBlur(image.astype(np.float32), (0, 0), rng.uniform(0.5, 1.5))
        yield blurred.reshape(side, side, channels).clip(0, 255)
