"""DICOM RT Structure Sets."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from kzoo import __version__
from kzoo.core.atomic import AnyPath, replacing
from kzoo.core.errors import InputError, listing
from kzoo.io.affines import LPS_TO_RAS
from kzoo.io.dicom.headers import frame_count, image_type
from kzoo.io.scan import Scan
from kzoo.objects import Objects
from kzoo.rings.rings import Rings
from kzoo.writing.colours import colour_of
from kzoo.writing.placing import cleared

_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"
_REFERRED_TO = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
# A planning system files a structure set under its images' patient and study by these.
_COPIED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate"),
    *("StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName", "FrameOfReferenceUID"),
    "PositionReferenceIndicator",
)


def write_rtstruct(path: AnyPath, objects: Objects, scan: Scan) -> None:
    """Writes a region for each class, whose contours refer to the scan's own slices."""
    _check_slices(scan)
    slices, classes = objects.rings, objects.class_names
    first, now = scan.header[0], datetime.now()
    series = _item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_reference, scan.header)))
    study = _item(
        ReferencedSOPClassUID=_DETACHED_STUDY,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame = first.FrameOfReferenceUID
    structures = _item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: str(first.get(keyword) or "") for keyword in _COPIED},
        SOPClassUID=RTStructureSetStorage,
        SOPInstanceUID=generate_uid(None),
        SeriesInstanceUID=generate_uid(None),
        SeriesNumber=None,
        Modality="RTSTRUCT",
        Manufacturer="kzoo",
        SoftwareVersions=__version__,
        OperatorsName="",
        StructureSetLabel="kzoo",
        StructureSetDescription="Model output for research, not for diagnosis or treatment",
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[_item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            _item(
                ROINumber=label,
                ReferencedFrameOfReferenceUID=frame,
                ROIName=name.replace("\\", "/")[:64],
                ROIGenerationAlgorithm="AUTOMATIC",
            )
            for label, name in classes.items()
        ],
        ROIContourSequence=[_region(label, slices, scan) for label in classes],
        RTROIObservationsSequence=[
            _item(ObservationNumber=label, ReferencedROINumber=label, RTROIInterpretedType="", ROIInterpreter="")
            for label in classes
        ],
    )
    structures.file_meta = FileMetaDataset()
    structures.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian  # explicit VR caps a contour at 64 kB
    with replacing(path) as draft:
        structures.save_as(draft, enforce_file_format=True)


def _check_slices(scan: Scan) -> None:
    """Refuses a scan whose slices a contour could not refer to."""
    if scan.is_movie:
        raise InputError(f"{scan.name}: is a movie, and an RTSTRUCT has no time axis. Save a mask or GeoJSON instead.")
    if scan.kind != "dicom" or scan.affine is None or not scan.header[0].get("FrameOfReferenceUID"):
        raise InputError(f"{scan.name}: an RTSTRUCT needs DICOM slices with positions and a frame of reference")
    if "MOSAIC" in image_type(scan.header[0]):
        raise InputError(f"{scan.name}: an RTSTRUCT cannot refer to the slices inside a mosaic. Save NIfTI instead.")
    if missing := [keyword for keyword in _REFERRED_TO if not all(header.get(keyword) for header in scan.header)]:
        raise InputError(f"{scan.name}: an RTSTRUCT refers to its slices by {listing(missing)}, which they lack")


def _item(**values: Any) -> Dataset:
    """A data set with these attributes."""
    item = Dataset()
    for keyword, value in values.items():
        setattr(item, keyword, value)
    return item


def _reference(header: Dataset) -> Dataset:
    """Names a slice by its file and, in a multi-frame file, by its frame."""
    reference = _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
    if frame_count(header) > 1:
        reference.ReferencedFrameNumber = header.ReferencedFrameNumber
    return reference


def _region(label: int, slices: Sequence[Rings], scan: Scan) -> Dataset:
    """One class's contours on every slice, in the patient's millimetres."""
    in_plane = (LPS_TO_RAS @ np.asarray(scan.affine))[:3, :2]
    items = []
    for contours, header in zip(slices, scan.header, strict=True):
        for own, rings in zip(contours.object_labels, contours.objects(), strict=True):
            if own == label:
                points = cleared(_keyhole(rings)) @ in_plane.T + np.array(header.ImagePositionPatient, float)
                items.append(
                    _item(
                        ContourImageSequence=[_reference(header)],
                        ContourGeometricType="CLOSED_PLANAR",
                        NumberOfContourPoints=len(points),
                        ContourData=[f"{value:.5f}" for value in points.ravel()],
                    )
                )
    region = _item(ReferencedROINumber=label, ROIDisplayColor=list(colour_of(label)))
    if items:
        region.ContourSequence = items
    return region


def _keyhole(rings: list[np.ndarray]) -> np.ndarray:
    """One contour that reaches each hole through a channel of no width, as the standard describes holes."""
    outline, *holes = rings
    for hole in holes:
        nearest = np.hypot(*(outline - hole[0]).T).argmin()
        outline = np.concatenate([outline[: nearest + 1], hole, hole[:1], outline[nearest:]])
    return outline
