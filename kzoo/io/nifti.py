"""NIfTI volumes, movies and masks."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from kzoo.core.atomic import AnyPath, replacing
from kzoo.core.errors import InputError
from kzoo.io.affines import LPS_TO_RAS, spacing_of, without_shear
from kzoo.io.claims import check_claim, check_gzip_claim
from kzoo.io.scan import Scan, check_size

# `xyzt_units` holds the unit of length in its lowest three bits, and that of the fourth axis in the next three.
_LENGTH_BITS, _TIME_BITS = 0b000111, 0b111000
_MILLIMETRES = {1: 1e3, 2: 1.0, 3: 1e-3}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}


def read_nifti(path: Path) -> Scan:
    """Reads a volume whose further axes are channels, or one slice over time as a movie."""
    image: Any = nibabel.load(path, mmap=False)
    header, shape = image.header, (*image.shape, 1, 1)
    is_movie = _is_movie(header)
    sides = (shape[0], shape[1], shape[3] if is_movie else shape[2])
    voxel_type = header.get_data_dtype()
    check_size(path, sides, math.prod(shape[3 + is_movie :]) * (3 if voxel_type.names else 1))
    check_length = check_gzip_claim if path.suffix.lower() == ".gz" else check_claim
    check_length(path, image.dataobj.offset + math.prod(shape) * voxel_type.itemsize)
    affine = _affine(header)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{path}: its affine does not describe a grid")
    voxels = np.asanyarray(image.dataobj)
    if voxel_type.names:
        voxels = structured_to_unstructured(voxels)[..., :3]
    pixels = voxels.reshape(*sides, -1).swapaxes(0, 2)
    return Scan(pixels, str(path), "nifti", _spacing(header), affine, header, is_movie=is_movie)


def _is_movie(header: Any) -> bool:
    """Whether the file has one slice, and a fourth axis in a unit of time."""
    slices, frames = (*header.get_data_shape(), 1, 1, 1)[2:4]
    return slices == 1 and frames > 1 and int(header["xyzt_units"]) & _TIME_BITS in _SECONDS


def _affine(header: Any) -> np.ndarray:
    """In millimetres, if the file names its unit."""
    affine = header.get_best_affine()
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & _LENGTH_BITS, 1.0)
    return affine


def _spacing(header: Any) -> tuple[float, ...] | None:
    """In millimetres, or None if the file does not name its unit."""
    if int(header["xyzt_units"]) & _LENGTH_BITS not in _MILLIMETRES:
        return None
    return spacing_of(_affine(header))[: 2 if _is_movie(header) else 3]


def write_nifti(path: AnyPath, mask: np.ndarray, scan: Scan) -> None:
    """Writes a `(slices, height, width)` mask on the scan's grid. A movie's frames go on the fourth axis."""
    voxels = mask.swapaxes(0, 2)
    if scan.is_movie:
        voxels = voxels[:, :, None]
    elif scan.kind == "nifti":
        voxels = scan.as_stored(mask)
    image = nibabel.Nifti1Image(voxels, None)
    if scan.kind == "nifti":
        _copy_grid(scan.header, image.header)
    else:
        _describe_grid(scan, image.header)
    if scan.is_movie:
        image.header.set_xyzt_units(image.header.get_xyzt_units()[0], "sec")
        image.header["pixdim"][4] = _seconds_between_frames(scan)
    with replacing(path) as draft:
        nibabel.save(image, draft)


def _copy_grid(source: Any, header: Any) -> None:
    """Copies the geometry alone, since the rest of a header may name the patient."""
    sform, sform_code = source.get_sform(), int(source["sform_code"])
    qform, qform_code = source.get_qform(coded=True)
    if sform_code and not qform_code and not np.allclose(sform, without_shear(sform), rtol=1e-5):
        qform, qform_code = without_shear(sform), sform_code
    header["pixdim"][1:4] = source["pixdim"][1:4]
    header.set_qform(qform, qform_code)
    header.set_sform(sform, sform_code)
    header["xyzt_units"] = int(source["xyzt_units"]) & _LENGTH_BITS if _spacing(source) else 0


def _describe_grid(scan: Scan, header: Any) -> None:
    """States where the scan lies or, failing that, its spacing."""
    if scan.affine is not None:
        affine, space, is_measured = scan.affine, "scanner", True
    else:
        spacing = (scan.spacing or ())[: 2 if scan.is_movie else 3]
        affine, space = np.diag([*(*spacing, 1, 1, 1)[:3], 1.0]), "aligned"
        if scan.kind == "dicom":  # ITK lays such an image along its own axes
            affine = LPS_TO_RAS @ affine
        # One unit covers all three axes, so a volume of unknown depth has none.
        is_measured = len(spacing) >= (3 if scan.is_volume else 2)
    header.set_sform(affine, space)
    header.set_qform(without_shear(affine), space)  # ITK refuses a sheared sform unless it has a qform to use
    header.set_xyzt_units("mm" if is_measured else "unknown")


def _seconds_between_frames(scan: Scan) -> float:
    """0 where the source does not say."""
    if scan.kind == "nifti":
        return float(scan.header["pixdim"][4]) * _SECONDS.get(int(scan.header["xyzt_units"]) & _TIME_BITS, 0.0)
    if scan.kind == "dicom":
        return float(scan.header[0].get("FrameTime") or 0) / 1000
    return 0.0
