"""ImageJ's and Fiji's `.roi` files, and the ROI Manager's `.zip` of them."""

import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from kzoo.annotations.drawing import Drawing, Plane, Shape, classes_from_titles, ring_of

_MOVE, _CLOSE = 0, 4  # a composite's other segments, 1 to 3, are Bézier curves of that degree
_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
# The ROI Manager names a ROI `slice-y-x` or `y-x`. kzoo may put the first two before its own `class 7 part 2`.
_SLICE = re.compile(r"([0-9]{4,6})-[0-9]{4,6}-(?=[0-9]{4}|.*[^0-9-])")  # with more digits it is a UUID
_PART = re.compile(r" part [0-9]+$")
_OWN_NUMBER = re.compile(r" ([1-9][0-9]*)$")
# ImageJ counts a pixel whose centre lies on an edge only where that is the shape's right or lower one.
_TIE = np.array([1e-4, 1e-7])
_MOST_ROI_BYTES = 2**26


def holds_rois(path: Path) -> bool:
    """Whether a file is an archive with ROIs in it."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith((".roi", "/")) or _is_litter(name) for name in archive.namelist())


def read_rois(paths: Sequence[Path]) -> Drawing:
    """The areas among some files' ROIs. A ROI's class is its name without a number, or else its group."""
    entries = [entry for path in paths for entry in _entries(path)]
    if len(entries) == 1 and entries[0][0] == paths[0].stem:
        entries = [("", entries[0][1])]  # a lone ROI is named after its image
    slices = [_SLICE.match(name) for name, _ in entries]
    titles = [
        _PART.sub("", name[at.end() if at else 0 :].strip()) for (name, _), at in zip(entries, slices, strict=True)
    ]
    shapes = []
    skipped: Counter[str] = Counter()
    for (_, roi), at, title, name in zip(entries, slices, titles, classes_from_titles(titles), strict=True):
        if not (rings := _rings(roi)):
            skipped["points, lines or text"] += 1
            continue
        # Only kzoo's parts share a number on purpose. `cell-1` is the Manager's name for any copy.
        number = int(found[1]) if name and (found := _OWN_NUMBER.search(title)) else None
        name = name or (f"group{roi.group}" if roi.group else None)
        shapes.append(Shape(name, [ring + _TIE for ring in rings], number, _plane(roi, at[1] if at else None)))
    return Drawing(shapes, "stored", skipped=skipped)


def _is_litter(name: str) -> bool:
    return name.startswith("__MACOSX") or Path(name).name.startswith(".")


def _entries(path: Path) -> Iterator[tuple[str, ImagejRoi]]:
    """Each ROI with its name. For one in an archive, the ROI Manager shows its entry's."""
    if path.suffix.lower() == ".roi":
        roi = ImagejRoi.frombytes(path.read_bytes())
        yield roi.name or path.stem, roi
        return
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".roi") and not _is_litter(entry.filename):
                if entry.file_size > _MOST_ROI_BYTES:
                    raise ValueError(f"{entry.filename} is past the limit of {_MOST_ROI_BYTES:,} bytes for a ROI")
                yield Path(entry.filename).stem, ImagejRoi.frombytes(archive.read(entry))


def _plane(roi: ImagejRoi, named: str | None) -> Plane | None:
    if roi.z_position or roi.t_position:
        return Plane(z=max(roi.z_position - 1, 0), t=max(roi.t_position - 1, 0))
    page = roi.position or int(named or 0)
    return Plane(page=page - 1) if page else None


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.multi_coordinates is not None:
        return _composite(roi.multi_coordinates.astype(np.float64))
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    if roi.roitype in _POLYGONS:
        ring = ring_of(roi.coordinates())
        return [_spline(ring) if roi.options & ROI_OPTIONS.SPLINE_FIT else ring]
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return []
    # An oval is a box whose corners are rounded all the way.
    start, end = np.array([(roi.left, roi.top), (roi.right, roi.bottom)], float)
    radii = np.minimum((end - start) / 2, np.inf if roi.roitype == ROI_TYPE.OVAL else roi.rounded_rect_arc_size / 2)
    steps = 1 + 4 * math.ceil(radii.max())
    corners = []
    for quarter, signs in enumerate(np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])):
        angles = (quarter + np.linspace(0, 1, steps)) * np.pi / 2
        centre = (start + end) / 2 + signs * ((end - start) / 2 - radii)
        corners.append(centre + radii * np.column_stack([np.cos(angles), np.sin(angles)]))
    return [np.concatenate(corners)]


def _composite(path: np.ndarray) -> list[np.ndarray]:
    """The rings of a Java path. roifile's own reading of it refuses curves."""
    rings: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        kind = int(path[at])
        if not _MOVE <= kind <= _CLOSE:
            raise ValueError("a composite ROI is damaged")
        count = 0 if kind == _CLOSE else max(kind, 1)
        points, at = path[at + 1 : at + 1 + 2 * count].reshape(count, 2), at + 1 + 2 * count
        if kind == _MOVE:
            rings.append([])
        elif count > 1:
            points = _bezier([rings[-1][-1], *points])
        rings[-1].extend(points)
    return [ring_of(ring) for ring in rings]


def _bezier(controls: Sequence[np.ndarray]) -> np.ndarray:
    """Points along a curve, without its start."""
    along, degree = np.linspace(0, 1, 17)[1:], len(controls) - 1
    weights = [math.comb(degree, index) * along**index * (1 - along) ** (degree - index) for index in range(degree + 1)]
    return np.transpose(weights) @ np.array(controls)


def _spline(ring: np.ndarray) -> np.ndarray:
    """A ROI with "Fit Spline" keeps only its knots. ImageJ spaces them by the roots of their distances."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([ring, ring[:1]])
    places = np.append(0, np.cumsum(np.sqrt(np.hypot(*np.diff(closed, axis=0).T)).clip(1e-3)))
    return CubicSpline(places, closed, bc_type="periodic")(np.linspace(0, places[-1], 20 * len(ring)))
