"""Opens whatever names a model, and chooses what runs it. Keras is imported only if it has to run."""

import os
import threading
import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, PresetError
from kzoo.core.spec import ImageSpec
from kzoo.data.training_cases import TrainingCases
from kzoo.engine.compiled import Engine
from kzoo.engine.export import is_installed
from kzoo.engine.gpu import keras_can_use_gpu
from kzoo.engine.templates import ready_template
from kzoo.hub.catalogue import open_preset
from kzoo.hub.own_images import training_cases_of
from kzoo.hub.preset import Preset, sha256
from kzoo.inference import Network, Segmentation

EngineName = Literal["auto", "compiled", "keras"]
_starting = threading.Lock()


@dataclass(frozen=True)
class OpenedModel:
    """A model that has been checked, but perhaps not yet built or compiled, so that a refusal need not wait for that.

    Attributes:
        identity: Changes whenever a saved model's results could. None for a model in memory.
        start: Makes the network that runs it.
    """

    name: str
    spec: ImageSpec
    training_cases: TrainingCases
    identity: str | None
    start: Callable[[], Network]


class PortableModel:
    """A saved model's network. Sent to another process, it opens the same files there, once."""

    def __init__(self, model: AnyPath, engine: EngineName, opened: OpenedModel) -> None:
        is_saved = isinstance(model, str | os.PathLike) and (path := Path(model).expanduser()).exists()
        self._address = (str(path.absolute() if is_saved else model), engine, opened.identity)
        self._start: Callable[[], Network] | None = cache(opened.start)

    def __getstate__(self) -> dict[str, Any]:
        if self._address[2] is None:
            raise InputError("A cluster needs a saved model. Save this one with `save_to_preset`.")
        return vars(self) | {"_start": None}

    @property
    def network(self) -> Network:
        """Threads may share it."""
        with _starting:
            return self._start() if self._start else _reopened(*self._address)


@lru_cache(maxsize=2)
def _reopened(model: str, engine: EngineName, identity: str | None) -> Network:
    opened = open_model(model, engine)
    if opened.identity != identity:
        raise PresetError(f"{model}: a worker has other weights under this name. Install the same kzoo on all of them.")
    return opened.start()


def segment(image: Any, model: Any, *, engine: EngineName = "auto", **options: Any) -> Segmentation:
    """Outlines an image with any model.

    Args:
        image: A path or an array; see `kzoo.io.read_scan`.
        model: A preset's name, folder or Hub address; a `.keras` file; or any Keras model from
            `(batch, height, width, channels)` in 0..255 to probabilities.
        engine: What runs a preset.
        options: For `kzoo.inference.Network.segment`.

    Example:
        >>> bright = keras.Sequential([keras.Input((None, None, 1)), keras.layers.Rescaling(1 / 255)])
        >>> len(kzoo.segment("slice.tif", bright).contours)
        1
    """
    return open_model(model, engine).start().segment(image, **options)


def open_model(model: Any, engine: EngineName = "auto") -> OpenedModel:
    """Opens a preset, a `.keras` file, a Keras model or a `Network`."""
    if engine not in ("auto", "compiled", "keras"):
        raise InputError(f"`engine` must be auto, compiled or keras. Received: {engine!r}")
    if not isinstance(model, str | os.PathLike):
        return _in_memory(model, getattr(model, "name", "model"), None)
    path = Path(model).expanduser()
    if path.suffix.lower() == ".keras" and not path.is_dir() and not str(model).startswith("hf://"):
        if engine == "compiled":
            raise InputError(f"{path}: only a preset can be compiled. Use --engine keras.")
        return _in_memory(_load_keras_file(path), path.name, sha256(path))
    preset = open_preset(model)
    return OpenedModel(
        preset.provenance.name or path.resolve().name,
        preset.config.spec,
        training_cases_of(preset),
        preset.config.model_dump_json(),
        partial(network_for, preset, engine),
    )


def network_for(preset: Preset, engine: EngineName = "auto") -> Network:
    """The compiled engine, or Keras where that is asked for, can use a GPU, or is the only way."""
    # Converting takes TensorFlow, in a process that knows only kzoo's own classes.
    can_convert = preset.config.is_built_in and is_installed("tensorflow")
    can_compile = is_installed("openvino") and (can_convert or ready_template(preset.config).exists())
    if engine == "compiled" or (engine == "auto" and can_compile and not keras_can_use_gpu()):
        return Engine(preset)
    from kzoo.hub.loading import build_model

    return build_model(preset).network


def _in_memory(model: Any, name: str, identity: str | None) -> OpenedModel:
    network = model if isinstance(model, Network) else _keras_network(model)
    return OpenedModel(name, network.spec, network.training_cases(), identity, lambda: network)


def _keras_network(model: Any) -> Network:
    import keras

    from kzoo.inference.keras_network import PlainKerasNetwork
    from kzoo.models import Segmenter

    if not isinstance(model, keras.Model):
        raise InputError(f"Expected a preset, a .keras file or a Keras model. Received: {type(model).__name__}")
    return model.network if isinstance(model, Segmenter) else PlainKerasNetwork(model)


def _load_keras_file(path: Path) -> Any:
    import keras

    import kzoo.models  # noqa: F401  registers kzoo's classes

    if not path.is_file():
        raise PresetError(f"{path}: no such file")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")  # it is not going to train
            return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (KeyError, OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise PresetError(f"{path}: Keras cannot load it: {str(error).splitlines()[0][:300]}") from error
