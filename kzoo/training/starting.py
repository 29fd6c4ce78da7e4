"""The model that a run starts from, fitted to the folder's channels, classes and sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError
from kzoo.core.spec import ImageSpec
from kzoo.data.labels import Labels
from kzoo.data.object_masks import holds_objects, spec_for_objects
from kzoo.data.pairing import Pair
from kzoo.data.samples import spec_for
from kzoo.data.survey import survey
from kzoo.hub.catalogue import list_presets, open_preset
from kzoo.hub.loading import build_model
from kzoo.hub.preset import Preset
from kzoo.io import Source, read_scan
from kzoo.io.sources import Channels
from kzoo.models import Segmenter
from kzoo.models.registry import find_architecture, name_of
from kzoo.training.plan import geometry_for, geometry_of

DEFAULT_PRESET = "unet_nuclei"
_DEFAULT_OF_FORMAT_1 = "unet_cbam_mlp_drosophila"


@dataclass(frozen=True)
class Start:
    """What a run starts from.

    Attributes:
        source: A preset, or an architecture to train from the start.
        spec: How the run's images are prepared.
        may_crop: Whether it may learn from parts of images. A preset of whole pictures may not.
        changes: To the preset's arguments.
    """

    source: Preset | type[Segmenter]
    spec: ImageSpec
    may_crop: bool
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """For the user."""
        if isinstance(self.source, Preset):
            return f"the weights of {self.source.provenance.name or self.source.weights.parent.name}"
        return f"a new {name_of(self.source)}"

    @property
    def identity(self) -> str | None:
        """What a resumed run must share. A built-in preset goes by its name, since a release may retrain it."""
        if not isinstance(self.source, Preset):
            return None
        name = self.source.provenance.name
        return name if name in list_presets() else self.source.config.weights_sha256

    def model(self, spec: ImageSpec, arguments: Mapping[str, Any], dtype: str) -> Segmenter:
        """The network, for a spec that names the data's classes."""
        classes, channels = len(spec.classes), len(spec.channels)
        arguments = {**self.changes, **arguments, "num_classes": classes + 1 if classes > 1 else 1}
        if not isinstance(self.source, Preset):
            return self.source(**arguments, channels=channels, spec=spec, dtype=dtype)
        if channels != len(self.source.config.spec.channels):
            arguments["channels"] = channels
        return build_model(self.source, dtype=dtype, spec=spec, **arguments)


def choose_start(
    pairs: Sequence[Pair],
    preset: AnyPath | None,
    architecture: str | type[Segmenter] | None,
    spec: ImageSpec | None,
    geometry: Mapping[str, Any],
    labels: Labels | None,
    channels: Channels | None,
    earlier: Mapping[str, Any],
) -> Start:
    """The arguments are the user's own choices, or None, and the settings of any unfinished run."""
    given = {name: value for name, value in geometry.items() if value is not None}
    if "zoom" in given:
        given.setdefault("tiled", True)
    has_objects = (spec and spec.task == "instances") or holds_objects(pairs, labels)
    was_cbam = bool(earlier) and earlier["model"][0] == "CBAMUNet"
    base = None if architecture else open_preset(preset or (_DEFAULT_OF_FORMAT_1 if was_cbam else DEFAULT_PRESET))
    is_open = not (preset or spec)  # whether nobody has said how images are prepared

    own = spec_for(pairs[0].image, channels) if spec is None else spec
    if spec is None and base and (preset or has_objects or was_cbam):
        own = _adapted(base.config.spec, own, pairs[0].image, channels, may_change_channels=not preset)
    if has_objects:
        own = spec_for_objects(own)
    elif earlier and spec is None:
        own = own.replace(**geometry_of(earlier["spec"]))
    elif is_open and not (given.get("tiled") or "size" in given) and (measured := survey(pairs, own, channels, labels)):
        own = own.replace(**geometry_for(measured, may_tile="tiled" not in given))

    changes = {}
    if base and "scale" in base.config.arguments:  # tiles are at native resolution all the way in
        scale = earlier["model"][1].get("scale") if earlier else 1.0 if given.get("tiled") else None
        changes = {"scale": scale} if scale else {}
    may_crop = "size" not in given and bool(has_objects or is_open)
    return Start(base or find_architecture(architecture or ""), own.replace(**given), may_crop, changes)


def _adapted(
    spec: ImageSpec, own: ImageSpec, first: Source, channels: Channels | None, may_change_channels: bool
) -> ImageSpec:
    """A preset's spec for files whose own is `own`. It may take on their channels, where its own do not fit."""
    spec = spec.replace(expects=own.expects, volumetric=spec.volumetric or own.volumetric)
    if may_change_channels and not channels and own.channels != spec.channels:
        try:
            read_scan(first, spec)
        except InputError:
            if not spec.single_channel:  # for nuclei, the user names their stain instead
                return spec.replace(channels=own.channels)
    return spec
