"""Writes contours in the formats that labs open.

GeoJSON, ImageJ and SVG put the origin at the image's corner, so points move by half a pixel there.
"""

import html
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kzoo.contours import Contours
from kzoo.contours.rasterising import pixel_runs
from kzoo.errors import InputError, listing
from kzoo.io.atomic import AnyPath, replacing, write_text
from kzoo.io.masks import MASK_SUFFIXES, write_mask
from kzoo.io.tables import write_csv

COLOURS = ((255, 214, 10), (0, 200, 255), (255, 90, 160), (90, 230, 120), (255, 140, 30), (170, 130, 255))
_CLEARANCE = 0.01  # from pixel centres, so that rounding changes no pixel and makes no rings touch
_MOVE, _LINE, _CLOSE = 0, 1, 4  # ImageJ's path segments
_IMAGEJ_LARGEST_SIDE = 60_535


def colour_of(label: int) -> tuple[int, int, int]:
    return COLOURS[(label - 1) % len(COLOURS)]


def hex_colour_of(label: int) -> str:
    return "#" + bytes(colour_of(label)).hex()


class _Object(NamedTuple):
    slice: int
    label: int
    name: str
    rings: list[np.ndarray]


@dataclass(frozen=True)
class _Outlines:
    slices: Sequence[Contours]
    classes: Mapping[int, str]
    image_name: str

    def objects(self, shift: float = 0.5) -> Iterator[_Object]:
        for index, contours in enumerate(self.slices):
            for label, rings in zip(contours.object_labels.tolist(), contours.objects(), strict=True):
                name = self.classes.get(label, "object")
                yield _Object(index, label, name, [(cleared(ring) + shift).round(3) for ring in rings])


def cleared(ring: np.ndarray) -> np.ndarray:
    """The ring, moved where need be to stay clear of pixel centres."""
    whole = np.floor(ring)
    return np.where(ring == whole, ring, whole + (ring - whole).clip(_CLEARANCE, 1 - _CLEARANCE))


def save_outlines(
    path: AnyPath, slices: Sequence[Contours], classes: Mapping[int, str] | None = None, image_name: str = ""
) -> None:
    """Writes the contours of an image, or of each slice of a volume, atomically.

    Args:
        path: Its suffix picks the format: `.geojson`, `.zip` (ImageJ), `.json` (COCO), `.svg`, `.csv`,
            or a mask as `.png`, `.bmp`, `.tif` or `.nii.gz`.
        slices: The contours.
        classes: Each label's class name.
        image_name: The image's file name, which COCO records.
    """
    path = Path(path)
    if path.name.lower().endswith(MASK_SUFFIXES):
        mask = np.stack([contours.to_mask() for contours in slices])
        write_mask(path, mask, binary=all((contours.labels == 1).all() for contours in slices))
    elif writer := _WRITERS.get(path.suffix.lower()):
        writer(path, _Outlines(slices, classes or {}, image_name))
    else:
        raise InputError(f"{path}: unknown format. Use one of {listing([*_WRITERS, *MASK_SUFFIXES], 20)}.")


def _write_geojson(path: Path, outlines: _Outlines) -> None:
    features = []
    for found in outlines.objects():
        coordinates = [[*ring.tolist(), ring[0].tolist()] for ring in found.rings]
        geometry: dict[str, Any] = {"type": "Polygon", "coordinates": coordinates}
        if len(outlines.slices) > 1:
            geometry["plane"] = {"c": -1, "z": found.slice, "t": 0}
        classification = {"name": found.name, "color": colour_of(found.label if outlines.classes else 1)}
        properties = {"objectType": "annotation", "classification": classification, "label": found.label}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    _write_json(path, {"type": "FeatureCollection", "features": features})


def _write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, separators=(",", ":")))


def _write_imagej(path: Path, outlines: _Outlines) -> None:
    from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

    if max(outlines.slices[0].shape) > _IMAGEJ_LARGEST_SIDE:
        raise InputError(f"{path}: ImageJ ROIs cannot reach past {_IMAGEJ_LARGEST_SIDE} pixels. Use .geojson.")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, found in enumerate(outlines.objects(), 1):
            outer = found.rings[0]
            roi = ImagejRoi(name=f"{found.name} {number}", position=found.slice + 1 if len(outlines.slices) > 1 else 0)
            roi.left, roi.top = np.floor(outer.min(0)).astype(int).tolist()
            roi.right, roi.bottom = np.ceil(outer.max(0)).astype(int).tolist()
            if len(found.rings) == 1 and len(outer) < 2**15:
                roi.roitype, roi.options = ROI_TYPE.POLYGON, ROI_OPTIONS.SUB_PIXEL_RESOLUTION
                roi.integer_coordinates = (np.rint(outer) - (roi.left, roi.top)).astype(np.int32)
                roi.subpixel_coordinates, roi.n_coordinates = outer.astype(np.float32), len(outer)
            else:  # only a composite ROI has holes
                roi.roitype, roi.multi_coordinates = ROI_TYPE.RECT, _imagej_path(found.rings)
                roi.shape_roi_size = len(roi.multi_coordinates)
            archive.writestr(f"{number:05}.roi", roi.tobytes())


def _imagej_path(rings: list[np.ndarray]) -> np.ndarray:
    parts = [np.append(np.column_stack([[_MOVE, *[_LINE] * (len(ring) - 1)], ring]), _CLOSE) for ring in rings]
    return np.concatenate(parts).astype(np.float32)


def _write_coco(path: Path, outlines: _Outlines) -> None:
    """Run lengths rather than polygons, because COCO's polygons have no holes."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    classes = dict(outlines.classes) or {1: "object"}
    for image_id, contours in enumerate(outlines.slices, 1):
        height, width = contours.shape
        images.append({"id": image_id, "file_name": outlines.image_name, "height": height, "width": width})
        if len(outlines.slices) > 1:
            images[-1]["slice"] = image_id - 1
        runs, labels = pixel_runs(contours, by_column=True), contours.object_labels.tolist()
        for own in np.split(runs, np.flatnonzero(np.diff(runs[:, 0])) + 1) if len(runs) else []:
            label, (_, columns, starts, stops) = labels[own[0, 0]], own.T
            counts = np.diff((own[:, 2:] + height * columns[:, None]).ravel(), prepend=0, append=height * width)
            box = [columns[0], starts.min(), columns[-1] + 1 - columns[0], stops.max() - starts.min()]
            category = label if outlines.classes else 1
            classes.setdefault(category, "object")
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category,
                    "segmentation": {"size": [height, width], "counts": counts.tolist()},
                    "area": int((stops - starts).sum()),
                    "bbox": np.array(box).tolist(),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": label, "name": name} for label, name in classes.items()]
    _write_json(path, {"info": {}, "images": images, "annotations": annotations, "categories": categories})


def svg_path(rings: Sequence[np.ndarray]) -> str:
    return "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in rings)


def _write_svg(path: Path, outlines: _Outlines) -> None:
    if len(outlines.slices) > 1:
        raise InputError(f"{path}: SVG holds one image, not a volume. Use .geojson, .zip or .nii.gz.")
    height, width = outlines.slices[0].shape
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    ]
    for found in outlines.objects():
        colour, name = hex_colour_of(found.label), "".join(filter(str.isprintable, found.name))
        lines.append(
            f'<path d="{svg_path(found.rings)}" fill="{colour}" fill-opacity="0.25" fill-rule="evenodd" '
            f'stroke="{colour}" stroke-linejoin="round"><title>{html.escape(name)}</title></path>'
        )
    write_text(path, "\n".join([*lines, "</svg>\n"]))


def _write_points(path: Path, outlines: _Outlines) -> None:
    columns = ("slice", "object", "label", "class", "ring", "is_hole", "x", "y")
    rows = (
        dict(
            zip(
                columns,
                (found.slice, number, found.label, found.name, index, int(index > 0), x, y),
                strict=True,
            )
        )
        for number, found in enumerate(outlines.objects(shift=0), 1)
        for index, ring in enumerate(found.rings)
        for x, y in ring.tolist()
    )
    write_csv(path, columns, rows)


_WRITERS: dict[str, Callable[[Path, _Outlines], None]] = {
    ".geojson": _write_geojson,
    ".zip": _write_imagej,
    ".json": _write_coco,
    ".svg": _write_svg,
    ".csv": _write_points,
}
