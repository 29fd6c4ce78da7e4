"""The model that a run starts from, fitted to the folder's channels and classes."""

from collections.abc import Mapping
from typing import Any

from kzoo.core.errors import InputError
from kzoo.core.spec import ImageSpec
from kzoo.data.samples import spec_for
from kzoo.hub.loading import build_model
from kzoo.hub.preset import Preset
from kzoo.io import Source, read_scan
from kzoo.io.sources import Channels
from kzoo.models import Segmenter
from kzoo.models.registry import find_architecture


def default_spec(first: Source, base: Preset | None, channels: Channels | None, may_adapt: bool) -> ImageSpec:
    """The base's spec. A base that the user did not choose takes on the files' channels, where its own do not fit."""
    own = spec_for(first, channels)
    if base is None:
        return own
    spec = base.config.spec.replace(expects=own.expects, volumetric=base.config.spec.volumetric or own.volumetric)
    if may_adapt and not channels and own.channels != spec.channels:
        try:
            read_scan(first, spec)
        except InputError:
            if not spec.single_channel:  # for nuclei, the user names their stain instead
                return spec.replace(channels=own.channels)
    return spec


def starting_model(
    start: Preset | str | type[Segmenter], spec: ImageSpec, arguments: Mapping[str, Any], dtype: str, tiled: bool | None
) -> Segmenter:
    """A preset or a new network of an architecture, for the data's spec. `tiled` is the user's own choice."""
    classes, channels = len(spec.classes), len(spec.channels)
    arguments = {**arguments, "num_classes": classes + 1 if classes > 1 else 1}
    if not isinstance(start, Preset):
        return find_architecture(start)(**arguments, channels=channels, spec=spec, dtype=dtype)
    if channels != len(start.config.spec.channels):
        arguments["channels"] = channels
    if tiled and "scale" in start.config.arguments:
        arguments.setdefault("scale", 1.0)  # native resolution all the way in
    return build_model(start, dtype=dtype, spec=spec, **arguments)
