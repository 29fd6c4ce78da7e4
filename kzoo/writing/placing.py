"""Where a file format expects a point or a slice to be.

GeoJSON, ImageJ and SVG put the origin at the image's corner, so points move by half a pixel there. GeoJSON and
ImageJ ROIs are on the pixels as the file stores them, because QuPath and ImageJ ignore an orientation tag.
"""

from collections.abc import Iterator

import numpy as np

from kzoo.io.orientation import ring_as_in_file
from kzoo.io.scan import Scan
from kzoo.objects import Objects, Piece

_CLEARANCE = 0.01  # from pixel centres, so that rounding changes no pixel and makes no rings touch


def placed_pieces(objects: Objects, shift: float = 0.5, orientation: int = 1) -> Iterator[Piece]:
    """Every piece with its points shifted and rounded, and turned back by the image's orientation tag."""

    def placed(points: np.ndarray) -> np.ndarray:
        return (cleared(points) + shift).round(3)

    if orientation == 1:
        return objects.pieces(placed)
    # Ring by ring, because a mirrored one is also reversed.
    shape = objects.rings[0].shape
    return (
        piece._replace(rings=[placed(ring_as_in_file(ring, shape, orientation)) for ring in piece.rings])
        for piece in objects.pieces()
    )


def cleared(ring: np.ndarray) -> np.ndarray:
    """The ring, moved where need be to stay clear of pixel centres."""
    whole = np.floor(ring)
    return np.where(ring == whole, ring, whole + (ring - whole).clip(_CLEARANCE, 1 - _CLEARANCE))


def place_in_source(scan: Scan, index: int) -> int:
    """A slice's number in the source. A TIFF's slices are in order already, and its pages also count channels."""
    return scan.pages[index] if scan.pages and scan.kind == "dicom" else index
