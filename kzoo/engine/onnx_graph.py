"""Traces a Keras model into an ONNX graph. It needs the TensorFlow backend; see `export.convert`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from kzoo.core.spec import Provenance
from kzoo.engine.compiled_graph import FEATURES
from kzoo.engine.export import OPSET
from kzoo.engine.templates import WEIGHT_NAMES
from kzoo.hub.loading import build_model
from kzoo.hub.preset import Config, Preset
from kzoo.instances.heads import DEPTH, INSIDE
from kzoo.models import Segmenter
from kzoo.tasks import task_of

_TO_FIRST, _TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def free_graph(model: Segmenter) -> onnx.ModelProto:
    """Probabilities, for any batch and size."""
    graph = _traced(model, [(None, None, None, model.channels)], [model.layers[-1].name])
    onnx.helper.set_model_props(graph, {"kzoo_spec": model.spec.model_dump_json()})
    return _with_named_axes(graph, {0: "batch", 1: "height", 2: "width"})


def whole_graph(model: Segmenter) -> onnx.ModelProto:
    """For other tools: probabilities with the channels first, for images that it resizes as the spec says."""
    spec = model.spec

    def outline(image: tf.Tensor) -> tf.Tensor:
        image = tf.transpose(image, _TO_LAST)
        sides = tf.shape(image)[1:3]
        spare = tf.reduce_max(sides) - sides if spec.keeps_aspect and not spec.tiled else tf.zeros(2, tf.int32)
        before = (spare + 1) // 2
        if spec.tiled:
            working = tf.image.resize(image, tf.cast(tf.cast(sides, tf.float32) * spec.zoom + 0.5, tf.int32))
        else:  # averaging a finer copy stands in for a resize without aliasing, which this opset lacks
            image = tf.pad(image, [(0, 0), (before[0], spare[0] // 2), (before[1], spare[1] // 2), (0, 0)])
            working = tf.nn.avg_pool2d(tf.image.resize(image, (4 * spec.size, 4 * spec.size)), 4, 4, "VALID")
        shares = model(working)
        if task_of(spec).numbers_objects:
            shares = tf.sigmoid(tf.gather(shares, [INSIDE, DEPTH], axis=-1))
        shares = tf.image.resize(shares, sides + spare)
        return tf.transpose(shares[:, before[0] : before[0] + sides[0], before[1] : before[1] + sides[1]], _TO_FIRST)

    graph = _traced(outline, [(None, model.channels, None, None)], ["probability"])
    return _with_named_axes(graph, {0: "batch", 2: "height", 3: "width"})


def engine_template(model: Segmenter) -> onnx.ModelProto:
    """The logits, the attention maps and the features, from one image of the spec's size and the weights."""
    network, variables = model.with_features(), model.named_weights()

    def run(image: tf.Tensor, *weights: tf.Tensor) -> Any:
        with keras.StatelessScope(list(zip(variables.values(), weights, strict=True))):
            return network(image)

    shapes = [(1, model.spec.size, model.spec.size, model.channels), *(one.shape for one in variables.values())]
    graph = _traced(run, shapes, ["logits", *model.gate_names, FEATURES][: len(network.outputs)])
    onnx.helper.set_model_props(graph, {WEIGHT_NAMES: json.dumps(list(variables))})
    return _without_idle_transposes(_gating_channels_first(_padding_in_pools(graph)))


def _traced(call: Callable[..., Any], shapes: list[tuple[int | None, ...]], names: list[str]) -> onnx.ModelProto:
    """`shapes` are the image's and then any weights'. `names` are the outputs'."""
    function = tf.function(lambda *inputs: dict(zip(names, tf.nest.flatten(call(*inputs)), strict=True)))
    inputs = [tf.TensorSpec(shape, name=f"weight{index}" if index else "image") for index, shape in enumerate(shapes)]
    graph, _ = tf2onnx.convert.from_function(function, inputs, opset=OPSET)
    graph.graph.output.sort(key=lambda output: names.index(output.name))
    return graph


def _with_named_axes(model: onnx.ModelProto, names: dict[int, str]) -> onnx.ModelProto:
    for value in (*model.graph.input, *model.graph.output):
        for axis, name in names.items():
            value.type.tensor_type.shape.dim[axis].dim_param = name
    return model


def _shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    inferred = onnx.shape_inference.infer_shapes(model).graph
    return {
        value.name: [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in (*inferred.value_info, *inferred.input, *inferred.output)
    }


def _padding_in_pools(model: onnx.ModelProto) -> onnx.ModelProto:
    """Lets a maximum over rectified maps do its own padding, which gives the same values without a copy."""
    makers = {name: node for node in model.graph.node for name in node.output}
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for pool in (node for node in model.graph.node if node.op_type == "MaxPool"):
        pad = makers.get(pool.input[0])
        if pad is None or pad.op_type != "Pad" or len(pad.input) != 2 or pad.attribute:
            continue
        is_rectified = pad.input[0] in makers and makers[pad.input[0]].op_type == "Relu"
        is_plain = {one.name for one in pool.attribute} == {"kernel_shape", "strides"}
        if is_rectified and is_plain and list(constants.get(pad.input[1], ())) == [0, 0, 1, 1, 0, 0, 1, 1]:
            pool.input[0] = pad.input[0]
            pool.attribute.append(onnx.helper.make_attribute("pads", [1, 1, 1, 1]))
    return model


def _gating_channels_first(model: onnx.ModelProto) -> onnx.ModelProto:
    """Turns a gate's one-channel map rather than the wide skip. The runtime then cancels the skip's transposes."""
    shapes, nodes, make = _shapes(model), [], onnx.helper.make_node
    turned = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Transpose" and list(node.attribute[0].ints) == _TO_LAST
    }
    for node in model.graph.node:
        if node.op_type == "Mul" and node.input[0] in turned and shapes.get(node.input[1], [])[3:] == [1]:
            weights, product = (f"{node.output[0]}/{part}" for part in ("weights", "product"))
            nodes.append(make("Transpose", node.input[1:], [weights], perm=_TO_FIRST))
            nodes.append(make("Mul", [turned[node.input[0]], weights], [product]))
            node = make("Transpose", [product], node.output, perm=_TO_LAST)
        nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def _without_idle_transposes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Moving an axis of length one moves no data, but OpenVINO spends as long on it as on the convolutions."""
    shapes = _shapes(model)
    for node in model.graph.node:
        if node.op_type == "Transpose" and (shape := shapes.get(node.input[0])) and all(shape):
            order = list(node.attribute[0].ints)
            moved = [axis for axis in order if shape[axis] > 1]
            if moved == sorted(moved):
                target = onnx.numpy_helper.from_array(np.array(shape, np.int64)[order], f"{node.output[0]}/shape")
                model.graph.initializer.append(target)
                node.op_type = "Reshape"
                node.input.append(target.name)
                node.ClearField("attribute")
    return model


def main() -> None:
    """Writes one graph. The arguments are its kind, the weights and the path; the config is on standard input."""
    kind, weights, path = sys.argv[1:]
    model = build_model(Preset(Config.model_validate_json(sys.stdin.buffer.read()), Provenance(), Path(weights)))
    trace = {"free": free_graph, "whole": whole_graph, "template": engine_template}[kind]
    Path(path).write_bytes(trace(model).SerializeToString())
