"""The one table of formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, listing
from kzoo.io.scan import Scan
from kzoo.io.sources import NIFTI_SUFFIXES, TIFF_SUFFIXES
from kzoo.objects import Objects
from kzoo.writing.coco import write_coco
from kzoo.writing.masks import write_object_mask
from kzoo.writing.outlines import write_geojson, write_points, write_svg


class Format(NamedTuple):
    """One way to save objects.

    Attributes:
        suffixes: Those that pick it.
        ending: What a folder run adds to the input's name.
    """

    suffixes: tuple[str, ...]
    ending: str
    write: Callable[[Path, Objects, Scan], None]


def _write_rois(path: Path, objects: Objects, scan: Scan) -> None:
    from kzoo.writing.imagej_rois import write_rois  # roifile is imported only for this format

    write_rois(path, objects, scan)


def _write_rtstruct(path: Path, objects: Objects, scan: Scan) -> None:
    from kzoo.writing.rtstruct import write_rtstruct  # and pydicom for this one

    write_rtstruct(path, objects, scan)


FORMATS = {
    "geojson": Format((".geojson",), ".geojson", write_geojson),
    "imagej": Format((".zip",), "_rois.zip", _write_rois),
    "coco": Format((".json",), "_coco.json", write_coco),
    "svg": Format((".svg",), ".svg", write_svg),
    "csv": Format((".csv",), "_points.csv", write_points),
    "rtstruct": Format((".dcm",), "_rtstruct.dcm", _write_rtstruct),
    "png": Format((".png", ".bmp"), "_mask.png", write_object_mask),
    "tiff": Format(TIFF_SUFFIXES, "_mask.tif", write_object_mask),
    "nifti": Format(NIFTI_SUFFIXES, "_mask.nii.gz", write_object_mask),
}


def save_objects(path: AnyPath, objects: Objects, scan: Scan) -> None:
    """Writes the format that the suffix picks, atomically. It never replaces the scan's own files.

    Args:
        scan: The image, for its name, orientation, calibration and order of slices, and whether it is a movie.
    """
    path = Path(path)
    scan.refuse_to_replace(path)
    for found in FORMATS.values():
        if path.name.lower().endswith(found.suffixes):
            return found.write(path, objects, scan)
    suffixes = (suffix for found in FORMATS.values() for suffix in found.suffixes)
    raise InputError(f"{path}: unknown format. Use one of {listing(suffixes, 20)}.")


def mask_format(objects: Objects, scan: Scan) -> str:
    """The format that holds these objects' mask or label image, with its calibration."""
    if scan.is_stack or scan.kind == "nifti":
        return "tiff" if scan.affine is None else "nifti"
    return "tiff" if objects.has_own_numbers else "png"
