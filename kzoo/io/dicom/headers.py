"""Reads what a DICOM header states."""

import math
from functools import cache, lru_cache

import numpy as np
from pydicom import Dataset, uid
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

# In the patient; then at a radiograph's detector, in a portal image's plane, and on scanned film.
_PIXEL_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing")
_CENTIMETRES = 3  # an ultrasound region's code for them
_NOT_SCANS = {
    uid.MediaStorageDirectoryStorage: "a DICOMDIR, an index of other files",
    uid.RTDoseStorage: "a dose grid",
    uid.SegmentationStorage: "a segmentation",
    uid.RTStructureSetStorage: "a structure set",
    uid.MRSpectroscopyStorage: "spectra",
}
_CLASS_OF_MODALITY = {"RTDOSE": uid.RTDoseStorage, "SEG": uid.SegmentationStorage}
_tag = cache(Tag)


def why_not_a_scan(header: Dataset) -> str | None:
    """None for a scan, and for a file that should be one but is damaged."""
    stated = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or ""
    kind = _CLASS_OF_MODALITY.get(header.get("Modality", ""), uid.UID(stated, IGNORE))
    if kind not in _NOT_SCANS and ("Rows" in header or "Image" in kind.name or not kind):
        return None
    return f"DICOM but not a scan: {_NOT_SCANS.get(kind, kind.name)}"


def numbers(header: Dataset, keyword: str, count: int | None = None) -> np.ndarray | None:
    """An attribute's values, or None unless they are finite numbers, and `count` of them."""
    element = header.get_item(_tag(keyword))
    if element is None:
        return None
    # Splitting decimal text is ten times as quick as pydicom's conversion, and a series has thousands to read.
    is_text = element.is_raw and (element.VR or dictionary_VR(element.tag)) in ("DS", "IS")
    try:
        stated = (element.value or b"").rstrip(b"\0").split(b"\\") if is_text else np.ravel(header.get(keyword))
        values = [float(value) for value in stated]
    except (TypeError, ValueError):  # empty, or words
        return None
    return np.array(values) if values and count in (None, len(values)) and all(map(math.isfinite, values)) else None


def number(header: Dataset, keyword: str) -> float | None:
    """An attribute's one value, or None."""
    values = numbers(header, keyword, 1)
    return None if values is None else float(values[0])


def pixel_spacing(header: Dataset) -> tuple[float, float] | None:
    """Millimetres between pixel centres as `(x, y)`."""
    for keyword in _PIXEL_SPACINGS:
        steps = numbers(header, keyword, 2)
        if steps is not None and (steps > 0).all():
            return float(steps[1]), float(steps[0])
    # An ultrasound screen may show several views. Traces over time are not in centimetres both ways.
    scales = {
        (abs(region.PhysicalDeltaX) * 10, abs(region.PhysicalDeltaY) * 10)
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    }
    return scales.pop() if len(scales) == 1 else None


def thickness(header: Dataset) -> float | None:
    """The depth, in millimetres, of a slice that has no neighbours."""
    return abs(number(header, "SliceThickness") or number(header, "SpacingBetweenSlices") or 0) or None


def directions(header: Dataset) -> np.ndarray | None:
    """Three unit vectors in the patient: along a row, along a column, and their normal."""
    cosines = numbers(header, "ImageOrientationPatient", 6)
    return None if cosines is None else _unit_axes(*cosines)


@lru_cache(64)  # the slices of a series all ask the same
def _unit_axes(*cosines: float) -> np.ndarray | None:
    """None unless the two vectors are roughly of unit length and perpendicular."""
    vectors = np.array([cosines[:3], cosines[3:], np.cross(cosines[:3], cosines[3:])])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / lengths if math.isclose(lengths[2, 0], 1, abs_tol=0.1) else None


def frame_count(header: Dataset) -> int:
    """How many pictures the file stores."""
    return max(int(header.get("NumberOfFrames") or 1), 1)


def image_type(header: Dataset) -> list[str]:
    """Words such as ORIGINAL, LOCALIZER or MOSAIC."""
    words = header.get("FrameType") or header.get("ImageType") or []
    return [str(word).upper() for word in ([words] if isinstance(words, str) else words)]


def channel_count(header: Dataset) -> int:
    """How many values a decoded pixel has."""
    return 3 if header.get("PhotometricInterpretation") == "PALETTE COLOR" else int(header.get("SamplesPerPixel") or 1)
