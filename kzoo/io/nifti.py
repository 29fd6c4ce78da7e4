"""NIfTI volumes and masks."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from kzoo.errors import InputError
from kzoo.io.atomic import AnyPath, replacing
from kzoo.io.scan import Scan, check_size


def read_nifti(path: Path) -> Scan:
    image: Any = nibabel.load(path, mmap=False)
    sides, channels = (*image.shape, 1, 1)[:3], int(np.prod(image.shape[3:]))
    check_size(path, sides, channels)
    voxels = np.asanyarray(image.dataobj)
    if voxels.dtype.names:
        voxels = structured_to_unstructured(voxels)[..., :3]
    affine = image.affine.copy()
    affine[:3] *= {"meter": 1e3, "micron": 1e-3}.get(image.header.get_xyzt_units()[0], 1.0)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine) < 4:
        raise InputError(f"{path}: its affine does not describe a grid")
    spacing = tuple(nibabel.affines.voxel_sizes(affine).tolist())
    return Scan(voxels.reshape(*sides, -1).swapaxes(0, 2), str(path), "nifti", spacing, affine, image.header)


def write_nifti(path: AnyPath, mask: np.ndarray, scan: Scan) -> None:
    """Writes a `(slices, height, width)` mask on the scan's grid. Only the geometry of its header is copied."""
    if scan.kind == "nifti":
        image = nibabel.Nifti1Image(scan.as_stored(mask), scan.header.get_best_affine())
        image.header.set_qform(scan.header.get_qform(), int(scan.header["qform_code"]))
        image.header.set_sform(scan.header.get_sform(), int(scan.header["sform_code"]))
        image.header.set_xyzt_units(scan.header.get_xyzt_units()[0])
    else:
        unlocated = np.diag([*(*(scan.spacing or (1, 1)), 1)[:3], 1])
        image = nibabel.Nifti1Image(mask.swapaxes(0, 2), unlocated if scan.affine is None else scan.affine)
        image.header.set_xyzt_units("mm" if scan.spacing else "unknown")
    with replacing(path) as draft:
        nibabel.save(image, draft)
