"""Finds a preset by its name, its folder or its Hub address. No Keras import."""

import difflib
import json
from pathlib import Path

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import PresetError
from kzoo.core.spec import ImageSpec, Provenance
from kzoo.hub.preset import CONFIG, METADATA, WEIGHTS, Preset, read_config, read_folder, read_provenance

HUB_SCHEME = "hf://"
_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, beside it in a checkout.
BUILT_IN = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"
PUBLISHED = "published.json"  # each published preset's Hub address, pinned to a commit


def list_presets() -> list[str]:
    """The names that `from_preset` knows.

    Example:
        >>> "cv_attention_unet_lgg" in kzoo.list_presets()
        True
    """
    return sorted(config.parent.name for config in BUILT_IN.glob(f"*/{CONFIG}"))


def describe(name: str) -> tuple[ImageSpec, Provenance]:
    """What a built-in preset expects and where it came from, without touching its weights."""
    return read_config(BUILT_IN / name / CONFIG).spec, read_provenance(BUILT_IN / name / METADATA)


def open_preset(preset: AnyPath) -> Preset:
    """Finds and checks a preset. A built-in name wins over a folder of that name; write `./name` for that."""
    if isinstance(preset, str) and preset.startswith(HUB_SCHEME):
        from kzoo.hub.download import download_preset

        return download_preset(preset)
    if preset in list_presets():
        if not (BUILT_IN / preset / WEIGHTS).exists() and (BUILT_IN / PUBLISHED).exists():
            return open_preset(json.loads((BUILT_IN / PUBLISHED).read_bytes())[preset])
        return read_folder(BUILT_IN / preset)
    if Path(preset).expanduser().is_dir():
        return read_folder(Path(preset).expanduser())
    names, asked = list_presets(), str(preset).lower()
    near = [name for name in names if asked in name] or difflib.get_close_matches(asked, names)
    hint = f"Did you mean {' or '.join(near)}?" if near else f"The presets are {', '.join(names)}."
    raise PresetError(f"{str(preset)!r} is not a preset's name, a folder or hf://owner/repo. {hint}")
