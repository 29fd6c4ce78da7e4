"""Cuts a scan's slices to the field of view that a model knows, and puts its answers back."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from kzoo.core.spec import ImageSpec
from kzoo.io.intensity import Intensity
from kzoo.io.scan import Scan

_AIR = 25  # of 255
_USUAL_MARGIN, _WIDEST_MARGIN = 1.3, 1.45  # a field's side over the head's length
_LOOKED_AT = 24  # slices


@dataclass(frozen=True)
class Field:
    """A window on upright slices of this `shape`. It may reach past their edges."""

    shape: tuple[int, int]
    corner: tuple[int, int]
    sides: tuple[int, int]

    @classmethod
    def of(cls, scan: Scan, intensity: Intensity, spec: ImageSpec) -> "Field":
        """A square round the body, as wide as `spec.field_mm`. Without that, the whole slice, perhaps padded."""
        planes = scan.upright(scan.pixels)
        shape = planes.shape[1:3]
        whole = cls(shape, (0, 0), shape)
        if spec.tiled:
            return whole
        if spec.field_mm is None:
            side = max(shape)
            square = cls(shape, ((shape[0] - side) // 2, (shape[1] - side) // 2), (side, side))
            return square if spec.keeps_aspect else whole
        brightest = intensity.apply(planes[:: -(-len(planes) // _LOOKED_AT)]).max(0)
        brightest = np.maximum.reduce(list(brightest.transpose(2, 0, 1)))  # far faster than along the last axis
        body = _box(cv2.medianBlur(brightest, 5) > _AIR)
        if body is None:
            return whole
        steps = np.array(scan.upright_spacing or (1.0, 1.0))
        frame, length = max(shape * steps), max(body[1] * steps)
        if scan.upright_spacing:  # within reason, since a file's spacing can be wrong
            usual = min(spec.field_mm, max(frame, _WIDEST_MARGIN * length))
        else:
            # One slice may show only the top of a head, so only what is plainly padding goes.
            lit = None if scan.is_volume else _box(brightest > brightest.min())
            usual = min(max(spec.size, *(lit or body)[1]), frame)
        sides = np.rint(max(usual, min(_USUAL_MARGIN * length, frame)) / steps).astype(int).clip(1)
        spare = shape - sides
        corner = np.where(spare > 0, np.clip(body[0] + (body[1] - sides) // 2, 0, spare), spare // 2)
        return cls(shape, tuple(corner.tolist()), tuple(sides.tolist()))

    def at_size(self, side: int) -> "Field":
        """The same window on slices that are resized to a square."""
        zoom = side / np.array(self.shape)
        corner, sides = np.floor(zoom * self.corner).astype(int), np.ceil(zoom * self.sides - 1e-6).astype(int)
        return Field((side, side), tuple(corner.tolist()), tuple(sides.tolist()))

    def cut(self, plane: np.ndarray) -> np.ndarray:
        """The window of a uint8 slice or of its labels, with zeros past their edges."""
        return _shifted(plane[None], self.corner, self.sides, "constant")[0]

    def restored(self, maps: np.ndarray) -> np.ndarray:
        """A batch of windows' maps on whole slices. A window's rim shows air, as does all outside it."""
        return _shifted(maps, (-self.corner[0], -self.corner[1]), self.shape, "edge")


def _box(selected: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The corner and the sides of the selected pixels, as rows and columns."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(selected).view(np.uint8))
    return (np.array([top, left]), np.array([height, width])) if width else None


def _shifted(planes: np.ndarray, corner: tuple[int, int], sides: tuple[int, int], mode: Any) -> np.ndarray:
    (top, left), (height, width) = corner, sides
    inside = planes[:, max(top, 0) : top + height, max(left, 0) : left + width]
    if inside.shape[1:3] == sides:
        return inside
    above, before = max(-top, 0), max(-left, 0)
    margins = [(0, 0), (above, height - above - inside.shape[1]), (before, width - before - inside.shape[2])]
    return np.pad(inside, margins + [(0, 0)] * (planes.ndim - 3), mode)
