"""TIFF, with OME and ImageJ metadata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from kzoo.errors import InputError
from kzoo.io.pictures import as_displayed
from kzoo.io.scan import Scan, check_size

_MILLIMETRES = {"nm": 1e-6, "µm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_MILLIMETRES |= dict.fromkeys(("um", "μm", "\\u00B5m", "micron", "microns", "micrometer"), 1e-3)
_LOSSY = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def read_tiff(path: Path, as_mask: bool) -> Scan:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.series[0].keyframe
        pixels = _colours(_pixels(tiff, path), page, as_mask)
        orientation, spacing = page.tags.valueof("Orientation", 1), _spacing(tiff)
        scan = Scan(as_displayed(pixels, orientation), str(path), spacing=spacing, lossy=page.compression in _LOSSY)
    if spacing and orientation >= 5:
        return replace(scan, spacing=(spacing[1], spacing[0], *spacing[2:]))
    return scan


def _pixels(tiff: tifffile.TiffFile, path: Path) -> np.ndarray:
    """Every page, as `(slices, height, width, channels)`."""
    first = tiff.series[0]
    previews = ("Thumbnail", "Label", "Macro")
    parts = [first, *(s for s in tiff.series[1:] if not s.keyframe.is_reduced and s.name not in previews)]
    if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
        raise InputError(f"{path}: holds images of different sizes or depths. Save each as its own file.")
    axes, shape = "I" + first.get_axes(False), (len(parts), *first.get_shape(False))
    stack, plane, channels = (
        [i for i, a in enumerate(axes) if a in kind] for kind in (set(axes) - set("YXCS"), "YX", "CS")
    )
    if sum(shape[axis] > 1 for axis in stack) > 1:
        raise InputError(
            f"{path}: has more than one axis of pages ({first.axes} {first.shape}, {len(parts)} series). "
            "Save one stack in each file."
        )
    sizes = [int(np.prod([shape[axis] for axis in group], dtype=object)) for group in (stack, plane, channels)]
    check_size(path, sizes[:2], sizes[2])
    pixels = first.asarray() if len(parts) == 1 else np.stack([part.asarray() for part in parts])
    pixels = pixels.reshape(shape).transpose(*stack, *plane, *channels)
    return pixels.reshape(sizes[0], *(shape[axis] for axis in plane), sizes[2])


def _colours(pixels: np.ndarray, page: Any, as_mask: bool) -> np.ndarray:
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not as_mask and pixels.shape[-1] == 1:
        return (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8).T[pixels[..., 0]]
    # A bilevel mask's set bits are the object, however it is shown.
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not as_mask and pixels.dtype.kind in "ub":
        return ~pixels
    # Writers label any fourth channel as alpha, so only a constant one is taken for it.
    if page.extrasamples and page.extrasamples[-1] in _ALPHA and pixels[..., -1].min() == pixels[..., -1].max() > 0:
        return pixels[..., :-1]
    return pixels


def _spacing(tiff: tifffile.TiffFile) -> tuple[float, ...] | None:
    """Only a calibration counts: plain resolution tags, and ImageJ's inches, are a printer's DPI."""
    steps: list[tuple[Any, Any]] = []
    if tiff.ome_metadata:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        sizes = (image[0] if isinstance(image, list) else image)["Pixels"]
        steps = [(sizes.get(f"PhysicalSize{a}"), sizes.get(f"PhysicalSize{a}Unit", "µm")) for a in "XYZ"]
    elif imagej := tiff.imagej_metadata:
        x, y = (density and 1 / density for density in tiff.series[0].keyframe.resolution)
        unit = imagej.get("unit")
        steps = [
            (x, unit),
            (y, imagej.get("yunit", unit)),
            (imagej.get("spacing"), imagej.get("zunit", unit)),
        ]
    if "Z" not in tiff.series[0].axes:
        steps = steps[:2]
    known = [abs(float(size or 0)) * _MILLIMETRES.get(unit, 0) for size, unit in steps]
    return tuple(filter(None, known)) if known and all(known[:2]) else None
