"""Marching-squares rings from OpenCV's border pixels.

OpenCV walks round each border pixel by pixel. At each pixel, the direction it came from and the one it
leaves in tell which of the pixel's four edges face the outside, and in what order. The ring has one point
on each of those edges.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from kzoo.core.errors import InputError

# Keeps a point off a pixel whose value is exactly the level, so that rings never touch.
_CLEARANCE = 1e-7
_COMPASS = (
    (1, 0),
    (1, 1),
    (0, 1),
    (-1, 1),
    (-1, 0),
    (-1, -1),
    (0, -1),
    (1, -1),
)  # (dx, dy), clockwise on screen
_SIDE_STEPS = np.array(_COMPASS[::2]) @ np.array([1, 1j])
_NO_SIDE = 255
_BAND = 16  # rows that are checked for emptiness together


class Traced(NamedTuple):
    """Rings end to end: ring `i` is `points[offsets[i]:offsets[i + 1]]`."""

    points: np.ndarray
    offsets: np.ndarray


def _sides_table() -> np.ndarray:
    """For each pair of steps in and out, up to four sides packed in one word. A step's code is `dx + 3 dy + 4`."""
    table = np.full((9, 9, 4), _NO_SIDE, np.uint8)
    table[4, 4] = range(4)  # a lone pixel
    for came, (in_x, in_y) in enumerate(_COMPASS):
        for leaves, (out_x, out_y) in enumerate(_COMPASS):
            # The walk sweeps clockwise from where it came to where it goes, and all that it passes is outside.
            back = came + 4
            swept = range(back + 1, back + (leaves - back - 1) % 8 + 1)
            sides = [turn % 8 // 2 for turn in swept if turn % 2 == 0]
            table[in_x + 3 * in_y + 4, out_x + 3 * out_y + 4, : len(sides)] = sides
    return table.view(np.uint32).ravel()


_TABLE = _sides_table()


def border_pixels(inside: np.ndarray, left: int = 0, top: int = 0) -> Sequence[np.ndarray]:
    """The border pixels of each ring of a boolean image whose corner is at `(left, top)`."""
    return cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0]


def trace_binary(borders: Sequence[np.ndarray]) -> Traced:
    """Rings halfway between the pixels inside and outside, in the reverse of the borders' order."""
    if not borders:
        return Traced(np.empty((0, 2)), np.zeros(1, np.intp))
    pixels, owners, sides, offsets = _crossings(borders)
    return Traced(_points(pixels, owners, (0.5 * _SIDE_STEPS).take(sides)), offsets)


def trace_field(values: np.ndarray, level: float, left: int = 0, top: int = 0) -> Traced:
    """Rings where `values` crosses `level`, closed half a pixel outside the array."""
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float16 else None)
    height, width = values.shape
    top_row, inside = _inside(values, _threshold(level, values.dtype), top)
    if not inside.size:
        return trace_binary([])
    pixels, owners, sides, offsets = _crossings(border_pixels(inside, 0, top_row))
    # Each point lies between a pixel inside and one outside, where a line between their values meets the level.
    inner_at = (pixels[:, 1] * np.intp(width) + pixels[:, 0]).take(owners)
    inner = values.take(inner_at).astype(np.float64)
    outer = values.take(inner_at + np.array((1, width, -1, -width)).take(sides), mode="clip")
    with np.errstate(all="ignore"):  # at the image's edge, and for infinite values
        share = (inner - level) / (inner - outer)
    if top_row == 0 or top_row + len(inside) == height or np.count_nonzero(inside[:, :: max(width - 1, 1)]):
        # A side faces out of the image where its pixel's x or y is the last in that direction.
        across = pixels.take(2 * owners + (sides & 1))
        share[across == np.array((width - 1, height - 1, 0, 0)).take(sides)] = 0.5
    np.fmax(np.fmin(share, 1 - _CLEARANCE, out=share), _CLEARANCE, out=share)
    steps = _SIDE_STEPS.take(sides)
    steps *= share
    return Traced(_points(np.add(pixels, (left, top)) if left or top else pixels, owners, steps), offsets)


def _inside(values: np.ndarray, limit: np.floating | int, top: int) -> tuple[int, np.ndarray]:
    """The band of rows that holds every value above `limit`: its first row, and which pixels those are."""
    peaks = np.maximum.reduceat(values.ravel(), np.arange(0, values.size, _BAND * values.shape[1])).tolist()
    if any(map(math.isnan, peaks)):
        row = top + int(np.isnan(values).any(1).argmax())
        raise InputError(f"Cannot trace NaN, first found in row {row}. Replace it with numpy.nan_to_num.")
    least = float(limit)
    bands = [index for index, peak in enumerate(peaks) if peak > least]
    start, stop = (_BAND * bands[0], _BAND * (bands[-1] + 1)) if bands else (0, 0)
    return start, values[start:stop] > limit


def _threshold(level: float, dtype: np.dtype) -> np.floating | int:
    """A value in the array's own type that the same pixels exceed, so that nothing is converted."""
    if dtype.kind != "f":
        return int(np.floor(level))
    limit = dtype.type(level)
    return np.nextafter(limit, dtype.type(-np.inf)) if float(limit) > level else limit


def _crossings(borders: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The border pixels; for each point, its pixel and side; and where each ring's points start."""
    # Read backwards, OpenCV's rings come top first, and outer ones have positive area.
    pixels = np.frombuffer(b"".join(borders), np.int64)[::-1].copy().view(np.int32).reshape(-1, 2)  # type: ignore[arg-type]
    bounds = np.fromiter(accumulate(map(len, reversed(borders)), initial=0), np.intp, len(borders) + 1)
    firsts, lasts = bounds[:-1], bounds[1:] - 1
    # The difference of two neighbours' codes is `dx + 3 dy`, which names the step between them.
    codes = pixels[:, 0] + 3 * pixels[:, 1]
    steps_out, steps_in = np.empty_like(codes), np.empty_like(codes)
    steps_in[1:] = steps_out[:-1] = codes[1:] - codes[:-1]
    steps_in[firsts] = steps_out[lasts] = codes[firsts] - codes[lasts]
    # Each pixel gets four slots for the sides that it shows; 40 is the table's row and column for no step.
    slots = _TABLE.take(9 * steps_in + steps_out + 40).view(np.uint8)
    (used,) = (slots != _NO_SIDE).nonzero()
    sides = slots.take(used).astype(np.intp)
    used >>= 2  # from a slot to its pixel
    return pixels, used, sides, used.searchsorted(bounds)


def _points(pixels: np.ndarray, owners: np.ndarray, steps: np.ndarray) -> np.ndarray:
    # As complex numbers, (x, y) pairs are gathered and added in one pass.
    steps += pixels.astype(np.float64).view(np.complex128).take(owners)
    return steps.view(np.float64).reshape(-1, 2)
