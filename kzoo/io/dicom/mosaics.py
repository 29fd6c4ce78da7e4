"""Siemens mosaics, which store a volume's slices side by side in one picture."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from kzoo.core.errors import InputError
from kzoo.io.dicom.headers import directions, number, pixel_spacing


class Tile(NamedTuple):
    """One slice's part of the picture."""

    top: int
    left: int
    rows: int
    columns: int

    def cut_from(self, picture: np.ndarray) -> np.ndarray:
        """The slice's pixels."""
        return picture[self.top : self.top + self.rows, self.left : self.left + self.columns]


def mosaic_tiles(path: Path, header: Dataset) -> list[tuple[Tile, list[float]]]:
    """Each slice's tile and its position in the patient, from Siemens' private CSA header."""
    with warnings.catch_warnings(action="ignore"):  # nibabel calls this package experimental when it is imported
        from nibabel.nicom import csareader, dicomwrappers

    csa = csareader.get_csa_header(header)
    step = number(header, "SpacingBetweenSlices") or number(header, "SliceThickness")
    is_placed = step and header.get("ImagePositionPatient") and pixel_spacing(header) and directions(header) is not None
    # The slices may run either way, so a count without the normal could give a mirrored volume.
    if not (is_placed and csa and csareader.get_n_mosaic(csa) and csareader.get_slice_normal(csa) is not None):
        raise InputError(
            f"{path}: is a mosaic, but does not say how many slices it holds and where they lie. "
            "Export it again with Siemens' private CSA header, which anonymisers often remove."
        )
    mosaic = dicomwrappers.MosaicWrapper(header, csa)
    rows, columns, count = mosaic.image_shape
    across = mosaic.mosaic_size
    if (rows * across, columns * across) != (header.Rows, header.Columns):
        raise InputError(f"{path}: is a mosaic of {count} slices, which do not fit {header.Columns}x{header.Rows}")
    return [
        (
            Tile(index // across * rows, index % across * columns, rows, columns),
            (mosaic.image_position + mosaic.slice_normal * step * index).tolist(),
        )
        for index in range(count)
    ]
