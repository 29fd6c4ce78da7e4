"""A network's *template* is its ONNX graph with the weights as inputs. Those of the built-in presets come ready."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.cache import cache_key, code_key
from kzoo.hub.preset import Config
from kzoo.hub.weights import check_fit

READY = Path(__file__).with_name("ready")
WEIGHT_NAMES = "kzoo_weights"  # the metadata that names the inputs after the image
_TRACED_CODE = ("layers", "models", "tasks", "engine/onnx_graph.py")


def network_of(config: Config) -> tuple[Any, ...]:
    """All of a preset that its template depends on."""
    return config.architecture, sorted(config.arguments.items()), config.backbone, config.spec.task, config.spec.size


def ready_template(config: Config) -> Path:
    """Where a ready template would be. The name changes with the code, so one that is out of date is not found."""
    return READY / f"{cache_key(code_key(*_TRACED_CODE), network_of(config))}.onnx"


def with_weights(template: bytes, weights: Mapping[str, np.ndarray], source: Path) -> bytes:
    """The graph of the image alone. All that depends only on the weights, from the file `source`, is worked out."""
    import onnx  # it is slow to import
    from onnx.reference import ReferenceEvaluator

    model = onnx.load_from_string(template)
    graph = model.graph
    (names,) = (json.loads(entry.value) for entry in model.metadata_props if entry.key == WEIGHT_NAMES)
    inputs = dict(zip(names, graph.input[1:], strict=True))
    shapes = {name: tuple(side.dim_value for side in one.type.tensor_type.shape.dim) for name, one in inputs.items()}
    check_fit(weights, shapes, source, "its network")

    known = {one.name: weights[name] for name, one in inputs.items()}
    known |= {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    opsets, nodes = {opset.domain: opset.version for opset in model.opset_import}, []
    kernels = {one.name: name for name, one in inputs.items() if weights[name].ndim == 4}
    for node in graph.node:
        kernel = next((kernels[name] for name in node.input if name in kernels), None)
        if known.keys() >= set(node.input):
            values: Any = ReferenceEvaluator(node, opsets).run(None, {name: known[name] for name in node.input})
            known.update(zip(node.output, values, strict=True))
            kernels.update(dict.fromkeys(node.output, kernel) if kernel else {})
        else:
            if kernel and node.op_type == "Conv":  # a name that every conversion gives it, for `Provenance.ranges`
                node.name = kernel
            nodes.append(node)
    used = dict.fromkeys(name for node in nodes for name in node.input if name in known)
    constants = [onnx.numpy_helper.from_array(np.asarray(known[name]), name) for name in used]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input[:1], graph.output, constants))
    return bytes(model.SerializeToString())
