"""Writes outlines as text: GeoJSON, SVG and a table of points."""

import html
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import write_text
from kzoo.core.errors import InputError
from kzoo.io.scan import Scan
from kzoo.objects import Objects
from kzoo.writing.colours import colour_of, hex_colour_of
from kzoo.writing.placing import place_in_source, placed_pieces
from kzoo.writing.tables import write_csv


def write_geojson(path: Path, objects: Objects, scan: Scan) -> None:
    """QuPath's annotations."""
    features, axis = [], "t" if scan.is_movie else "z"
    for piece in placed_pieces(objects, orientation=scan.orientation):
        coordinates = [[*ring.tolist(), ring[0].tolist()] for ring in piece.rings]
        geometry: dict[str, Any] = {"type": "Polygon", "coordinates": coordinates}
        if scan.is_stack:
            geometry["plane"] = {"c": -1, "z": 0, "t": 0, axis: place_in_source(scan, piece.slice)}
        properties = geojson_properties(piece.label, objects.class_names[piece.label])
        numbers: dict[str, Any] = {"object": piece.number}
        if objects.scores is not None:
            numbers["measurements"] = {"score": objects.score_of(piece.number)}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties | numbers})
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":")))


def geojson_properties(label: int, name: str, kind: str = "annotation") -> dict[str, Any]:
    """What QuPath reads of an object of one class. It draws a million detections, but not as many annotations."""
    return {"objectType": kind, "classification": {"name": name, "color": colour_of(label)}, "label": label}


def svg_path(rings: Sequence[np.ndarray]) -> str:
    """Rings as the `d` attribute of an SVG path."""
    return "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in rings)


def write_svg(path: Path, objects: Objects, scan: Scan) -> None:
    """A figure of one image's outlines."""
    if scan.is_stack:
        raise InputError(f"{path}: SVG holds one image, not a volume. Use .geojson, .zip or .nii.gz.")
    _, height, width = scan.grid
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">'
    ]
    for piece in placed_pieces(objects):
        colour, name = hex_colour_of(piece.label), "".join(filter(str.isprintable, objects.class_names[piece.label]))
        lines.append(
            f'<path d="{svg_path(piece.rings)}" data-object="{piece.number}" fill="{colour}" fill-opacity="0.25" '
            f'fill-rule="evenodd" stroke="{colour}" stroke-linejoin="round"><title>{html.escape(name)}</title></path>'
        )
    write_text(path, "\n".join([*lines, "</svg>\n"]))


def write_points(path: Path, objects: Objects, _: Scan) -> None:
    """A table with a row for each point."""
    columns = ("slice", "object", "label", "class", "ring", "is_hole", "x", "y")

    def rows() -> Iterator[dict[str, Any]]:
        # An object may have several pieces in a slice, and `ring` counts on through them.
        rings_so_far: Counter[tuple[int, int]] = Counter()
        for piece in placed_pieces(objects, shift=0):
            about = piece.slice, piece.number, piece.label, objects.class_names[piece.label]
            for index, ring in enumerate(piece.rings):
                which = rings_so_far[piece.slice, piece.number] + index, int(index > 0)
                yield from (dict(zip(columns, (*about, *which, x, y), strict=True)) for x, y in ring.tolist())
            rings_so_far[piece.slice, piece.number] += len(piece.rings)

    write_csv(path, columns, rows())
