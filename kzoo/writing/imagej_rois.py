"""Writes a set of ROIs for ImageJ's ROI Manager."""

import re
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from kzoo.core.atomic import replacing
from kzoo.core.errors import InputError
from kzoo.io.scan import Scan
from kzoo.objects import Objects
from kzoo.writing.placing import placed_pieces

_MOVE, _LINE, _CLOSE = 0, 1, 4  # ImageJ's path segments
_LARGEST_SIDE = 60_535
_LONGEST_NAME = 60  # characters, so that the archive unpacks on any file system
# Whatever could lead out of a folder, or that a file system refuses. roifile also miscounts characters past U+FFFF.
_UNSAFE = re.compile(r'[/\\:*?"<>|\U00010000-\U0010ffff]|\.{2,}|^\.')


def write_rois(path: Path, objects: Objects, scan: Scan) -> None:
    """Writes a ROI for each piece, named by its class and its object's number."""
    if max(scan.grid[1:]) > _LARGEST_SIDE:
        raise InputError(f"{path}: ImageJ ROIs cannot reach past {_LARGEST_SIDE} pixels. Use .geojson.")
    pieces, written = Counter(np.concatenate(objects.numbers).tolist()), Counter[int]()
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, number, label, rings in placed_pieces(objects, orientation=scan.orientation):
            roi = _roi(rings)
            roi.name = f"{_safe(objects.class_names[label])} {number}"
            written[number] += 1
            if pieces[number] > 1:  # names in an archive must differ
                roi.name += f" part {written[number]}"
            if scan.is_stack:
                _place(roi, index, scan)
            # The ROI Manager lists the entry's name, not the ROI's.
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def _safe(name: str) -> str:
    """A user's text as the name of a file."""
    return _UNSAFE.sub("_", "".join(filter(str.isprintable, name)).strip()[:_LONGEST_NAME]) or "object"


def _place(roi: ImagejRoi, index: int, scan: Scan) -> None:
    """Puts a ROI on its slice or frame, in every channel."""
    number = (scan.pages[index] if scan.pages else index) + 1
    if "C" in scan.imagej_axes and scan.is_movie:
        roi.t_position = number
    elif "C" in scan.imagej_axes:
        roi.z_position = number
    elif scan.imagej_axes == "T":
        # In a movie of one channel, ImageJ draws a ROI by these but selects its frame by the start of its name.
        # It looks for that only in a name of the form `frame-y-x`, at least as long as three such numbers.
        roi.c_position, roi.z_position, roi.t_position = 1, 1, number
        digits = max(len(str(number)), 4)
        roi.name = f"{number:0{digits}}-{1:0{digits}}-{roi.name}".ljust(3 * digits + 2)
    else:
        roi.position = number


def _roi(rings: list[np.ndarray]) -> ImagejRoi:
    """An outer ring with its holes."""
    roi, outer = ImagejRoi(), rings[0]
    roi.left, roi.top = np.floor(outer.min(0)).astype(int).tolist()
    roi.right, roi.bottom = np.ceil(outer.max(0)).astype(int).tolist()
    if len(rings) == 1 and len(outer) < 2**15:
        roi.roitype, roi.options = ROI_TYPE.POLYGON, ROI_OPTIONS.SUB_PIXEL_RESOLUTION
        roi.integer_coordinates = (np.rint(outer) - (roi.left, roi.top)).astype(np.int32)
        roi.subpixel_coordinates, roi.n_coordinates = outer.astype(np.float32), len(outer)
    else:  # only a composite ROI has holes
        parts = [np.append(np.column_stack([[_MOVE, *[_LINE] * (len(ring) - 1)], ring]), _CLOSE) for ring in rings]
        roi.roitype, roi.multi_coordinates = ROI_TYPE.RECT, np.concatenate(parts).astype(np.float32)
        roi.shape_roi_size = len(roi.multi_coordinates)
    return roi
