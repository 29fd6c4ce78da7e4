"""What every reader of outlines returns: shapes, still in their file's own coordinates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

# Where a file's points lie. The first three have their origin at the image's corner.
#   stored: on the pixels as the image's file stores them, whatever its orientation tag says
#   displayed: on the picture as viewers show it
#   shares: the same, as shares of its width and height
#   patient: DICOM's millimetres
Space = Literal["stored", "displayed", "shares", "patient"]
_SERIAL = re.compile(r"[-_ #]+[0-9]+$")
_MOST_NUMBERED_CLASSES = 4


class Patch(NamedTuple):
    """Pixels that a file gives as such, in a box with this corner."""

    top: int
    left: int
    pixels: np.ndarray


class Plane(NamedTuple):
    """Where in a stack a shape lies, counted from 0.

    Attributes:
        own: The slice in kzoo's own order.
        z, t: The slice and the frame in the source's order.
        page: The place in ImageJ's stack, where channels count too.
    """

    own: int | None = None
    z: int | None = None
    t: int | None = None
    page: int | None = None


@dataclass(frozen=True)
class Shape:
    """One area on one slice.

    Attributes:
        name: Its class, if the file gives one.
        area: Rings of points, of which an odd number enclose each pixel of the shape; or the pixels themselves.
        group: Shapes of one class and group are one object. A whole number is also that object's number.
        plane: None for every slice.
        is_crowd: Whether it covers many objects that were not told apart.
    """

    name: str | None
    area: Sequence[np.ndarray] | Patch
    group: Hashable = None
    plane: Plane | None = None
    is_crowd: bool = False

    def __post_init__(self) -> None:
        # Names that look alike are one class, whichever keyboard or program wrote them.
        name = " ".join(unicodedata.normalize("NFC", str(self.name or "")).split())
        object.__setattr__(self, "name", "".join(filter(str.isprintable, name)) or None)


@dataclass(frozen=True)
class Drawing:
    """The shapes on one image.

    Attributes:
        size: The height and width of that image, if the file states them.
        skipped: How many marks of each kind have no area, such as points and lines.
    """

    shapes: list[Shape]
    space: Space
    size: tuple[int, int] | None = None
    skipped: Counter[str] = field(default_factory=Counter)


def ring_of(points: object, columns: int = 2) -> np.ndarray:
    """Points as an `(n, columns)` array. Further columns, such as GeoJSON's height, are dropped."""
    ring = np.array(points, np.float64)
    ring = ring[:, :columns] if ring.ndim == 2 else ring.reshape(-1, columns)
    if ring.shape[1] != columns or not np.isfinite(ring).all():
        raise ValueError("an outline has a point that is not finite numbers")
    return ring


def classes_from_titles(titles: Sequence[str | None]) -> list[str | None]:
    """Each shape's class from its own title: `cell 7` is a cell. So is `cell7` among many, but not `zone1` of two."""
    names = [_SERIAL.sub("", (title or "").strip()) for title in titles]
    stems = Counter(name.rstrip("0123456789") for name in set(names))
    names = [stem if stems[stem := name.rstrip("0123456789")] > _MOST_NUMBERED_CLASSES else name for name in names]
    # Programs make up titles such as `0045-0279` and `c9e1f4a2-77b0`.
    return [name if any(map(str.isalpha, name)) and len(re.findall("[0-9]+", name)) < 3 else None for name in names]
