"""OME-Zarr 0.4 and 0.5, through zarr."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zarr

from kzoo.io.instruments.image import OpenImage, known_spacing, level_of, numbered_parts

_MILLIMETRES = {"nanometer": 1e-6, "micrometer": 1e-3, "millimeter": 1.0, "centimeter": 10.0, "meter": 1e3}
_RED_GREEN_BLUE = ["FF0000", "00FF00", "0000FF"]


def images_in(path: Path) -> dict[Path, str]:
    """The folder of each image, with its label: a plate's fields, a converted file's series, or the one image."""
    group, about = _open(path)
    if "multiscales" in about:
        return {path: ""}
    if "plate" in about:
        wells = [well["path"] for well in about["plate"]["wells"]]
        names = [f"{well}/{field['path']}" for well in wells for field in _about(group[well])["well"]["images"]]
    elif "well" in about:
        names = [field["path"] for field in about["well"]["images"]]
    else:
        names = sorted((name for name in group.group_keys() if name.isdecimal()), key=int)
    if not names or any("multiscales" not in _about(group[name]) for name in names):
        raise ValueError("it is not OME-Zarr, whose images have `multiscales`")
    return {path / name: re.sub(r"\W+", "_", name.replace("/", "", name.count("/") - 1)) for name in names}


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each time of one image."""
    group, about = _open(path)
    pyramid = about["multiscales"][0]
    sizes = dict(zip(_axes(pyramid), group[pyramid["datasets"][0]["path"]].shape, strict=True))
    return numbered_parts({"t": sizes.get("T", 1)})


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """Its first pyramid."""
    group, about = _open(path)
    pyramid = about["multiscales"][0]
    arrays, axes = [group[level["path"]] for level in pyramid["datasets"]], _axes(pyramid)
    if any("pickle" in json.dumps(array.metadata.to_dict(), default=str) for array in arrays):
        raise ValueError("its pixels are pickled, and reading those could run a program")
    sizes, shown = dict(zip(axes, arrays[0].shape, strict=True)), about.get("omero", {}).get("channels", [])
    channels, depth = sizes.get("C", 1), sizes.get("Z", 1)
    names = tuple(str(channel.get("label", "")) for channel in shown)
    has_own_names = any(not re.fullmatch(r"(?i)|r|g|b|red|green|blue|(channel)?[ :\d]+", name) for name in names)
    colours = [str(channel.get("color", "")).upper() for channel in shown]
    is_colour = channels == 3 and arrays[0].dtype == "uint8" and not has_own_names and colours in ([], _RED_GREEN_BLUE)
    yield OpenImage(
        str(path),
        [level_of(array, axes, {"T": part[0]}) for array in arrays],
        depth,
        channels,
        arrays[0].chunks[axes.index("X")],
        known_spacing([_step(pyramid, axes, axis) for axis in "XYZ"], depth),
        names if len(names) == channels else (),
        has_stains=not is_colour,
    )


def _open(path: Path) -> tuple[Any, Mapping[str, Any]]:
    group = zarr.open_group(path, mode="r")
    return group, _about(group)


def _about(group: Any) -> Mapping[str, Any]:
    return group.attrs.get("ome", group.attrs)  # 0.5 keeps all under one key


def _axes(pyramid: Mapping[str, Any]) -> str:
    letters = {"time": "T", "channel": "C"}
    axes = "".join(letters.get(axis.get("type"), axis["name"].upper()) for axis in pyramid["axes"])
    if len(axes) != len(pyramid["axes"]) or not set("YX") <= set(axes) <= set("TCZYX"):
        raise ValueError(f"its axes must be among t, c, z, y and x, but are {pyramid['axes']}")
    return axes


def _step(pyramid: Mapping[str, Any], axes: str, axis: str) -> float:
    """The millimetres between the finest level's pixels, or 0."""
    if axis not in axes:
        return 0
    step = _MILLIMETRES.get(pyramid["axes"][axes.index(axis)].get("unit"), 0)
    for owner in (pyramid["datasets"][0], pyramid):
        for change in owner.get("coordinateTransformations") or ():
            step *= change["scale"][axes.index(axis)] if "scale" in change else 1
    return step
