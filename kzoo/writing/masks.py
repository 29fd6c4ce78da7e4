"""Writes masks losslessly."""

from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import AnyPath, replacing
from kzoo.core.errors import InputError
from kzoo.io.orientation import as_in_file, turned_spacing
from kzoo.io.pictures import write_picture
from kzoo.io.scan import Scan
from kzoo.io.sources import NIFTI_SUFFIXES, TIFF_SUFFIXES, suffix_of
from kzoo.objects import Objects

_MICROSCOPIC_MM = 0.05  # smaller pixels are given in micrometres
_ORIENTATION_TAG = 274


def write_object_mask(path: Path, objects: Objects, scan: Scan) -> None:
    """Writes each pixel's class or, where the objects came numbered, its object."""
    if objects.has_own_numbers:
        numbers = objects.instances
        if numbers.min() >= 0:
            # napari opens an image as labels only if it has 32 bits or more.
            least = np.uint32 if suffix_of(path) in TIFF_SUFFIXES else np.uint8
            numbers = numbers.astype(np.promote_types(least, np.min_scalar_type(numbers.max())))
        write_mask(path, numbers, scan)
    else:
        write_mask(path, objects.mask, scan, binary=list(objects.class_names) == [1])


def write_mask(path: AnyPath, mask: np.ndarray, scan: Scan | None = None, binary: bool = False) -> None:
    """Writes `(slices, height, width)` labels. A `binary` mask is 0/255, so that it shows, except in NIfTI."""
    suffix, scan = suffix_of(Path(path)), scan or Scan(mask[..., None])
    if suffix in NIFTI_SUFFIXES:
        from kzoo.io.nifti import write_nifti

        write_nifti(path, mask, scan)
        return
    mask = (mask > 0) * np.uint8(255) if binary else mask
    if suffix in TIFF_SUFFIXES:
        _write_tiff(path, mask, scan, is_ome=suffix.startswith(".ome"))
    elif len(mask) == 1 and mask.dtype.itemsize <= {".png": 2, ".bmp": 1}.get(suffix, 0):
        write_picture(path, mask[0])
    else:
        raise InputError(f"{path}: this format cannot hold the mask without loss. Use .tif or .nii.gz.")


def _write_tiff(path: AnyPath, mask: np.ndarray, scan: Scan, is_ome: bool) -> None:
    """Stores the mask as its image is stored, under the same orientation tag, so that every tool shows them alike."""
    import tifffile

    if mask.dtype not in (np.uint8, np.uint32) and mask.min() >= 0 and mask.max() < 2**16:
        mask = mask.astype(np.uint8 if mask.dtype == bool else np.uint16)
    spacing = turned_spacing(scan.spacing, scan.orientation) or ()
    axes = "TYX" if scan.is_movie else "ZYX"
    fits_imagej = mask.dtype in (np.uint8, np.uint16, np.uint32)
    options = _imagej_options(spacing, axes) if fits_imagej and not is_ome else _ome_options(spacing, axes)
    tags = [(_ORIENTATION_TAG, "H", 1, scan.orientation, False)] if scan.orientation != 1 else []
    with replacing(path) as draft:
        stored = as_in_file(mask, scan.orientation)
        if options.get("imagej") and mask.dtype == np.uint32:  # ImageJ reads it, but tifffile will not write it so
            description = tifffile.imagej_description(stored.shape, **options.pop("metadata"))
            options |= {"imagej": False, "metadata": None, "description": description, "resolutionunit": "none"}
        tifffile.imwrite(draft, stored, photometric="minisblack", compression="zlib", extratags=tags, **options)


def _imagej_options(spacing: tuple[float, ...], axes: str) -> dict[str, Any]:
    """tifffile's options for a stack with these axes and millimetres, as ImageJ records them."""
    if not spacing:
        return {"imagej": True, "metadata": {"axes": axes}}
    unit, per_mm = ("micron", 1000) if spacing[0] < _MICROSCOPIC_MM else ("mm", 1)
    x, y, *z = (step * per_mm for step in spacing)
    # Without a unit of its own, an unknown depth would be read as 1.
    depth = {"spacing": z[0]} if z else {"zunit": "pixel"}
    return {"imagej": True, "resolution": (1 / x, 1 / y), "metadata": {"axes": axes, "unit": unit, **depth}}


def _ome_options(spacing: tuple[float, ...], axes: str) -> dict[str, Any]:
    """The same as OME records them, in its default micrometres."""
    sizes = {f"PhysicalSize{axis}": step * 1000 for axis, step in zip("XYZ", spacing, strict=False)}
    return {"ome": True, "metadata": {"axes": axes, **sizes}}
