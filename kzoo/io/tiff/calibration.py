"""A TIFF's pixel size and channel names. Plain resolution tags, and ImageJ's inches, are only a printer's DPI."""

from typing import Any

import tifffile

from kzoo.io.tiff.ome import Ome

_MILLIMETRES = {"pm": 1e-9, "Å": 1e-7, "nm": 1e-6, "µm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_MILLIMETRES |= dict.fromkeys(("um", "μm", "\\u00B5m", "micron", "microns", "micrometer"), 1e-3)


def read_spacing(tiff: tifffile.TiffFile, ome: Ome | None, has_depth: bool) -> tuple[float, ...] | None:
    """Millimetres as `(x, y)` or `(x, y, z)`, on the file's own axes, as far as they are known."""
    steps: list[tuple[Any, Any]] = []
    if ome:
        sizes = ome.root.findall("{*}Image/{*}Pixels")[0]
        steps = [(sizes.get(f"PhysicalSize{axis}"), sizes.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "XYZ"]
    elif imagej := tiff.imagej_metadata:
        x, y = (density and 1 / density for density in tiff.pages.first.resolution)
        unit = imagej.get("unit")
        depth = imagej.get("spacing", 1)  # ImageJ leaves out a depth of exactly 1
        steps = [(x, unit), (y, imagej.get("yunit", unit)), (depth, imagej.get("zunit", unit))]
    known = [abs(float(size or 0)) * _MILLIMETRES.get(unit, 0) for size, unit in steps[: 2 + has_depth]]
    return tuple(filter(None, known)) if known and all(known[:2]) else None


def channel_names_in(ome: Ome | None, count: int) -> tuple[str, ...]:
    """The name of each of so many channels, if the metadata has them."""
    channels = ome.root.findall("{*}Image/{*}Pixels")[0].findall("{*}Channel") if ome else []
    names = tuple(channel.get("Name", "") for channel in channels)
    return names if len(names) == count and any(names) else ()
