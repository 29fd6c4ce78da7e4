"""Gives every picture in a DICOM file a header of its own, as if it were a single-frame file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR

from kzoo.core.errors import InputError
from kzoo.io.dicom.files import DicomFile, copy_of
from kzoo.io.dicom.headers import directions, frame_count, image_type, number, numbers, pixel_spacing
from kzoo.io.dicom.mosaics import Tile, mosaic_tiles
from kzoo.io.dicom.pixels import check_pixels

SAME_PLACE_MM = 0.001
# The functional groups of an enhanced file that say where a frame lies, what it shows and what its values mean.
_FUNCTIONAL_GROUPS = (
    *("PixelMeasuresSequence", "FramePixelDataPropertiesSequence", "PixelValueTransformationSequence"),
    *("PlanePositionSequence", "PlaneOrientationSequence", "PlanePositionVolumeSequence", "FrameContentSequence"),
    *("MREchoSequence", "MRDiffusionSequence", "CardiacSynchronizationSequence"),
    *("MRImageFrameTypeSequence", "CTImageFrameTypeSequence"),
)
# Older multi-frame files list one value for each frame.
_VECTORS = (
    *("EnergyWindowVector", "DetectorVector", "PhaseVector", "RotationVector", "RRIntervalVector"),
    *("TimeSlotVector", "SliceVector", "SliceLocationVector"),
)
_TIMING = ("FrameTime", "FrameTimeVector", "CineRate", "TimeSliceVector", "AngularViewVector")
_CLOCKS = (
    *("TemporalPositionIndex", "TemporalPositionIdentifier", "TriggerTime", "NominalCardiacTriggerDelayTime"),
    *("AcquisitionNumber", "InstanceNumber"),
)


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture.

    Attributes:
        header: What the file states for this picture.
        index: Which of the file's stored frames holds it, from 0.
        offset: Millimetres from the file's first slice, where a multi-frame file states only that.
        tile: Its part of the stored frame, in a mosaic.
    """

    file: DicomFile
    header: Dataset
    index: int = 0
    offset: float | None = None
    tile: Tile | None = None

    @cached_property
    def directions(self) -> np.ndarray | None:
        """Along a row, along a column, and their normal."""
        return directions(self.header)

    @cached_property
    def spacing(self) -> tuple[float, float] | None:
        """Millimetres between pixel centres as `(x, y)`."""
        return pixel_spacing(self.header)

    @cached_property
    def position(self) -> np.ndarray | None:
        """Its first pixel in the patient, if the header places every pixel."""
        if self.directions is None or self.spacing is None:
            return None
        return numbers(self.header, "ImagePositionPatient", 3)

    @cached_property
    def size(self) -> tuple[int, int]:
        """Rows and columns."""
        return int(self.header.Rows), int(self.header.Columns)

    @cached_property
    def moment(self) -> tuple[Any, ...]:
        """Sorts the frames of one place by time."""
        *clocks, instance = (number(self.header, keyword) or 0 for keyword in _CLOCKS)
        stamps = (str(self.header.get(keyword) or "") for keyword in ("AcquisitionDate", "AcquisitionTime"))
        return (*clocks, *stamps, instance, self.index)

    def lies_like(self, other: "Frame") -> bool:
        """Whether the two have one size, spacing and orientation, so that they can be stacked."""
        return (
            self.size == other.size
            and _agree(self.spacing, other.spacing)
            and _agree(self.directions, other.directions)
            and (self.position is None) == (other.position is None)
        )


def _agree(first: Any, second: Any) -> bool:
    """Whether two values are both missing, or equal but for rounding."""
    if first is second or first is None or second is None:
        return first is second
    return bool(np.abs(np.subtract(first, second)).max() <= 1e-3)


def depths_of(frames: Sequence[Frame]) -> np.ndarray:
    """How far along their common normal the frames lie. All 0 where that is not stated."""
    axes = frames[0].directions
    if axes is not None and frames[0].position is not None:
        return np.array([frame.position for frame in frames]) @ axes[2]
    return np.array([frame.offset or 0.0 for frame in frames])


def frames_of(file: DicomFile) -> list[Frame]:
    """The pictures in one file, in stored order."""
    path, header, count = file.path, file.header, frame_count(file.header)
    if not header.get("Rows") or not header.get("Columns"):
        raise InputError(f"{path}: holds no image")
    if "MOSAIC" in image_type(header):
        return [
            Frame(file, _with(header, Rows=tile.rows, Columns=tile.columns, ImagePositionPatient=position), tile=tile)
            for tile, position in mosaic_tiles(path, header)
        ]
    if count > 1 and "TotalPixelMatrixColumns" in header:
        raise InputError(f"{path}: its frames are tiles of a whole slide, which is not read. Convert it to TIFF.")
    if count > 1:
        check_pixels(file)  # before a header is made for each frame that it claims
    own_groups = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()] * count
    if len(own_groups) < count:
        raise InputError(f"{path}: has {count} frames, but describes only {len(own_groups)}")
    shared = _with_groups(header, *header.get("SharedFunctionalGroupsSequence") or ())
    if count == 1:
        return [Frame(file, _with_groups(shared, *filter(None, own_groups[:1])))]
    if "SliceVector" in header and header.get("DetectorInformationSequence"):
        shared = copy_of(shared)
        shared.update(header.DetectorInformationSequence[0].group_dataset(0x0020))  # nuclear medicine's geometry
    vectors = {keyword: values for keyword in _VECTORS if (values := numbers(header, keyword, count)) is not None}
    return [_frame(file, shared, own_groups[index], vectors, index) for index in range(count)]


def _frame(file: DicomFile, shared: Dataset, own_groups: Dataset, vectors: dict[str, np.ndarray], index: int) -> Frame:
    """One of several frames, from what the file states for all of them and for this one."""
    own_values = {keyword: values[index].item() for keyword, values in vectors.items()}
    header = _with(_with_groups(shared, own_groups), ReferencedFrameNumber=index + 1, **own_values)
    offset = None if "PlanePositionSequence" in own_groups else _offset(header, vectors, index)
    first, axes = numbers(header, "ImagePositionPatient", 3), directions(header)
    if offset and first is not None and axes is not None:
        header = _with(header, ImagePositionPatient=(first + offset * axes[2]).tolist())
    return Frame(file, header, index, offset)


def _offset(header: Dataset, vectors: dict[str, np.ndarray], index: int) -> float | None:
    """A frame's distance from the first slice, or None if the file does not say that its frames are slices."""
    step = number(header, "SpacingBetweenSlices")
    if (in_volume := numbers(header, "ImagePositionVolume", 3)) is not None:
        return float(in_volume[2])
    if (locations := vectors.get("SliceLocationVector")) is not None:
        return float(locations[index] - locations[0])
    if slice_number := number(header, "SliceVector"):
        return (slice_number - 1) * (step or number(header, "SliceThickness") or 0)
    is_timed = any(keyword in header for keyword in (*_TIMING, "DetectorVector"))
    return None if is_timed or not step else index * step


def _with_groups(header: Dataset, *groups: Dataset) -> Dataset:
    """The header, with the functional groups' attributes where a single-frame file has them."""
    merged = copy_of(header) if groups else header
    for group in groups:
        for keyword in _FUNCTIONAL_GROUPS:
            for item in group.get(keyword) or ():
                merged.update({element.tag: element for element in item if not element.tag.is_private})
    return merged


def _with(header: Dataset, **values: Any) -> Dataset:
    """A copy with some other values."""
    copy = copy_of(header)
    for keyword, value in values.items():
        copy.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE))
    return copy
