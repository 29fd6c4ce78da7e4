"""The parts of a slide that the user wants done."""

from functools import reduce
from pathlib import Path
from typing import Any

from kzoo.annotations.drawing import Patch
from kzoo.annotations.reading import read_drawing
from kzoo.core.errors import InputError


def read_region(path: Path) -> Any:
    """All the areas in a file of outlines, as one shapely geometry in full-resolution pixels."""
    import shapely

    drawing = read_drawing([path])
    areas = [shape.area for shape in drawing.shapes if not isinstance(shape.area, Patch)]
    polygons = [[shapely.make_valid(shapely.Polygon(ring)) for ring in rings if len(ring) > 2] for rings in areas]
    region = shapely.union_all([reduce(shapely.symmetric_difference, rings) for rings in polygons if rings])
    if not region.area or drawing.space not in ("stored", "displayed"):
        raise InputError(
            f"{path}: holds no area in pixels. Draw the parts to do in QuPath, and export them as GeoJSON."
        )
    return region
