"""Converts the built-in presets' networks, so that users need not. Run it after a change to a layer or a model."""

import kzoo
from kzoo.core.atomic import write_bytes
from kzoo.engine.export import convert
from kzoo.engine.templates import READY, ready_template
from kzoo.hub.catalogue import open_preset

if __name__ == "__main__":
    wanted = {ready_template(preset.config): preset for preset in map(open_preset, kzoo.list_presets())}
    for path in set(READY.glob("*.onnx")) - set(wanted):
        path.unlink()
    for path, preset in wanted.items():
        if not path.exists():
            write_bytes(path, convert(preset, "template"))
