"""DICOM series."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from kzoo.errors import InputError
from kzoo.io.scan import Scan, check_size

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_GAP_TOLERANCE = 0.1  # of the distance between slices


def group_series(paths: Iterable[Path]) -> list[tuple[Path, ...]]:
    """The files of each series. Objects that are not images, such as structure sets, are left out."""
    series: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        try:
            header = pydicom.dcmread(path, stop_before_pixels=True)
            if "Rows" in header:
                series[header.SeriesInstanceUID if _is_located(header) else str(path)].append(path)
            elif "Image" in header.file_meta.MediaStorageSOPClassUID.name:
                series[str(path)].append(path)
        except Exception:  # reading it alone will name it and the cause
            series[str(path)].append(path)
    return [tuple(files) for _, files in sorted(series.items())]


def read_dicom(paths: Sequence[Path], name: str) -> Scan:
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in paths]
    first = headers[0]
    if "Rows" not in first:
        raise InputError(f"{name}: holds no image")
    if int(first.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"{name}: multi-frame DICOM is not read. Convert it to NIfTI, with dcm2niix for example.")
    check_size(name, (len(headers), first.Rows, first.Columns))
    spacing = tuple(float(step) for step in first.PixelSpacing)[::-1] if first.get("PixelSpacing") else None
    order, affine = _arrange(headers, name) if _is_located(first) else ([0], None)
    if affine is not None and len(headers) > 1:
        assert spacing is not None
        spacing = (*spacing, abs(float(np.linalg.det(affine))) / (spacing[0] * spacing[1]))
    pixels = np.stack([_values(paths[index], headers[index]) for index in order])
    return Scan(pixels, name, "dicom", spacing, affine, [headers[index] for index in order])


def _is_located(header: pydicom.Dataset) -> bool:
    return all(header.get(tag) for tag in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))


def _arrange(headers: Sequence[pydicom.Dataset], name: str) -> tuple[list[int], np.ndarray]:
    """The slices' order along their normal, and the affine from `(x, y, slice)` to RAS."""
    planes = np.array([[*h.ImageOrientationPatient, *h.PixelSpacing, h.Rows, h.Columns] for h in headers], float)
    if not np.allclose(planes, planes[0], rtol=0, atol=1e-3):
        raise InputError(f"{name}: the slices of this series differ in orientation, spacing or size")
    along_row, along_column, (row_gap, column_gap) = planes[0, :3], planes[0, 3:6], planes[0, 6:8]
    normal = np.cross(along_row, along_column)
    positions = np.array([header.ImagePositionPatient for header in headers], float)
    order = np.argsort(positions @ normal)
    positions, step = positions[order], normal
    if len(headers) > 1:
        step, gaps = (positions[-1] - positions[0]) / (len(headers) - 1), np.diff(positions @ normal)
        if gaps.min() <= 0 or np.ptp(gaps) > _GAP_TOLERANCE * gaps.mean():
            raise InputError(
                f"{name}: slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart, "
                "so some are missing or repeated"
            )
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_row * column_gap, along_column * row_gap, step, positions[0]])
    return order.tolist(), LPS_TO_RAS @ affine


def _values(path: Path, header: pydicom.Dataset) -> np.ndarray:
    syntax = header.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(f"{path}: decoding {syntax.name} needs `pip install python-gdcm`")
    try:
        stored = pixel_array(pydicom.dcmread(path))
    except Exception as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, header)
    if stored.ndim == 3:
        return stored
    values = apply_modality_lut(stored, header).astype(np.float32)[..., None]
    return -values if header.PhotometricInterpretation == "MONOCHROME1" else values
