"""DICOM RT Structure Sets."""

from collections import Counter
from pathlib import Path

from kzoo.annotations.drawing import Drawing, Shape, ring_of
from kzoo.io.dicom.files import open_dicom


def is_structure_set(path: Path) -> bool:
    """Whether a DICOM file is one."""
    return "StructureSetROISequence" in open_dicom(path).header


def series_of(path: Path) -> set[str]:
    """The series that a structure set was drawn on, or the series that an image is part of."""
    header = open_dicom(path).header
    if "StructureSetROISequence" not in header:
        return {header.get("SeriesInstanceUID")} - {None}
    return {
        series.SeriesInstanceUID
        for frame in header.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
        for series in study.get("RTReferencedSeriesSequence", ())
    }


def read_rtstruct(path: Path) -> Drawing:
    """A shape for each region, with its contours on every slice. A contour within another is a hole."""
    header = open_dicom(path).header
    names = {region.ROINumber: str(region.get("ROIName") or "").strip() for region in header.StructureSetROISequence}
    shapes = []
    skipped: Counter[str] = Counter()
    for region in header.get("ROIContourSequence", ()):
        contours = region.get("ContourSequence", ())
        rings = [ring_of(one.ContourData, 3) for one in contours if one.ContourGeometricType.startswith("CLOSED")]
        skipped += Counter({"points or lines": len(contours) - len(rings)})
        if rings:
            shapes.append(Shape(names[region.ReferencedROINumber] or f"class{region.ReferencedROINumber}", rings))
    return Drawing(shapes, "patient", skipped=skipped)
