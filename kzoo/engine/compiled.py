"""The compiled engine: a preset's Keras model, converted once and run by OpenVINO. No Keras import."""

from functools import partial
from pathlib import Path

import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.core.cache import cache_folder, cache_key, code_key, read_sealed, write_sealed
from kzoo.core.messages import log
from kzoo.core.spec import FeatureSummary, ImageSpec
from kzoo.data.training_cases import TrainingCases
from kzoo.engine.compiled_graph import FEATURES, CompiledGraph
from kzoo.engine.export import convert
from kzoo.engine.templates import network_of, ready_template, with_weights
from kzoo.hub.catalogue import open_preset
from kzoo.hub.own_images import training_cases_of
from kzoo.hub.preset import Preset
from kzoo.hub.weights import read_weights
from kzoo.inference.network import Network


def load_engine(preset: AnyPath) -> "Engine":
    """A preset compiled for this CPU, with `segment` and `attention_maps` as on the Keras model.

    The first call for a set of weights compiles them; later ones read the cache and import no Keras.

    Example:
        >>> kzoo.load_engine("cv_attention_unet_lgg").segment("slice.tif").save("tumour.geojson")
    """
    return Engine(open_preset(preset))


class Engine(Network):
    """See `load_engine`."""

    def __init__(self, preset: Preset) -> None:
        self._preset, config = preset, preset.config
        key = cache_key(code_key(), network_of(config))
        folder = cache_folder() / "engines" / key
        self.onnx_graph, about = partial(_onnx_graph, preset, folder / "model.onnx", key), preset.provenance
        self._graph = CompiledGraph(self.onnx_graph, folder, key + config.weights_sha256, about.holds_in, about.ranges)

    @property
    def spec(self) -> ImageSpec:
        return self._preset.config.spec

    @property
    def stride(self) -> int:
        return round(self.spec.size / self._graph.output_side)

    @property
    def gate_names(self) -> list[str]:
        return [name for name in self._graph.output_names[1:] if name != FEATURES]

    @property
    def feature_summary(self) -> FeatureSummary | None:
        return self._preset.provenance.features

    def training_cases(self) -> TrainingCases:
        return training_cases_of(self._preset)

    def run(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._graph.run(batch)


def _onnx_graph(preset: Preset, path: Path, key: str) -> bytes:
    log.info("Compiling these weights for this machine. It happens once.")
    ready = ready_template(preset.config)
    template = ready.read_bytes() if ready.exists() else bytes(read_sealed(path, key) or b"")
    if not template:
        template = convert(preset, "template")
        write_sealed(path, key, template)
    return with_weights(template, read_weights(preset.weights), preset.weights)
