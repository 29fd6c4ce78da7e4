"""Turns a DICOM file's stored pixels into values."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import get_expected_length

from kzoo.core.errors import InputError
from kzoo.io.claims import DEFLATE_RATIO, check_claim
from kzoo.io.dicom.codecs import READABLE_SYNTAXES, decoder_for
from kzoo.io.dicom.files import DicomFile
from kzoo.io.dicom.headers import frame_count, number

_PHOTOMETRIC = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR", "RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")
# The most bytes that one stored byte can stand for. JPEG-LS and JPEG 2000 have no such bound.
_BEST_RATIOS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, 1),
    **dict.fromkeys(uid.JPEGTransferSyntaxes, 2048),
    uid.DeflatedExplicitVRLittleEndian: DEFLATE_RATIO,
    uid.RLELossless: 64,
}
_LEAST_FRAME_BYTES = 8  # a compressed frame's own tag and length
_PADDINGS = ("PixelPadding", "FloatPixelPadding", "DoubleFloatPixelPadding")


def check_pixels(file: DicomFile) -> None:
    """Refuses, from the header alone, pixels that cannot be decoded or cannot be there."""
    path, header, syntax = file.path, file.header, file.syntax
    colours = header.get("PhotometricInterpretation")
    if syntax not in READABLE_SYNTAXES:
        raise InputError(f"{path}: its compression, {syntax.name}, is not read. Export it uncompressed.")
    if colours not in _PHOTOMETRIC:
        raise InputError(f"{path}: its photometric interpretation, {colours}, is not read. Export it as RGB or grey.")
    if syntax in _BEST_RATIOS:
        check_claim(path, get_expected_length(header), _BEST_RATIOS[syntax])
    if syntax.is_encapsulated and frame_count(header) * _LEAST_FRAME_BYTES > path.stat().st_size:
        raise InputError(f"{path}: is cut short or damaged. It is too small for {frame_count(header):,} frames.")


def stored_frames(file: DicomFile, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Decodes some of a file's frames, one at a time. `indices` must ascend."""
    try:
        dataset = file.with_pixels()
        if "PixelData" in dataset and dataset["PixelData"].is_undefined_length and not file.syntax.is_encapsulated:
            raise ValueError("its pixels are compressed, but it does not say how")
        # pydicom searches from the start for each frame that is asked for by number.
        wanted = None if len(indices) == frame_count(dataset) else indices
        frames = decoder_for(file.syntax).iter_array(dataset, indices=wanted)
        for index in indices:
            pixels, _ = next(frames, (None, None))
            if pixels is None:
                raise ValueError(f"it ends before frame {index + 1} of {frame_count(dataset)}")
            yield pixels
    except Exception as error:  # each decoder has errors of its own, and none of them names the file
        cause = " ".join(str(error).rpartition("all available plugins:")[2].split())
        raise InputError(f"{file.path}: cannot be read: {cause}") from error


def values_of(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """`(height, width, channels)`: RGB as it is stored, or rescaled grey in which brighter is higher."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, header)[..., :3]
    if stored.ndim == 3:
        return stored
    values = _rescaled(stored, header).astype(np.float32, copy=False)[..., None]
    return -values if header.PhotometricInterpretation == "MONOCHROME1" else values


def _rescaled(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Grey values in the modality's units. pydicom's own rescale fails on attributes that are present but empty."""
    if header.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, header)
    slope, intercept = float(header.get("RescaleSlope") or 1), float(header.get("RescaleIntercept") or 0)
    if slope == 1:  # the usual case needs no float64
        return np.add(stored, intercept, dtype=np.float32)
    return stored * slope + intercept


def padding_of(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    """Which pixels the header declares to lie outside the image, if it declares any."""
    prefix = next((prefix for prefix in _PADDINGS if header.get(f"{prefix}Value") is not None), None)
    if prefix is None or not header.PhotometricInterpretation.startswith("MONOCHROME"):
        return None
    value, limit = header.get(f"{prefix}Value"), number(header, f"{prefix}RangeLimit")
    ends = np.array([value, value if limit is None else limit], float)
    if np.isnan(ends).any():
        return np.isnan(stored)
    if stored.dtype.kind in "iu" and stored.itemsize == 2:
        ends = ends.astype(np.int64).astype(stored.dtype)  # some scanners write -2000 as the unsigned 63536
    return (stored >= ends.min()) & (stored <= ends.max())
