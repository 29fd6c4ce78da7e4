"""Finds the dark and bright levels of one channel whose values are in arbitrary units.

Every step compares the channel with itself, so a gain or an offset changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

_LARGEST_SIDE = 2048  # larger planes are thinned to this
_SAMPLES = 200_000
_DARK_SHARE = 0.0005  # of the pixels lie below the dark level
_NEIGHBOURS, _EDGE_WINDOW = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)
# In standard deviations of the noise: the strongest edge that noise alone makes, and one that is surely real.
_EDGE_OF_NOISE, _EDGE_OF_OBJECT = 4.5, 8.0
_BLANK_SPAN = 60.0  # in the same unit: a blank field's noise then spans about four grey levels


@dataclass(frozen=True)
class Levels:
    """What was found in one channel.

    Attributes:
        low: The value that becomes black.
        high: The value that becomes white.
        backgrounds: The values of the constant areas round the content, from the outside in.
        detail: From 0, where the content is flat or only noise, to 1, where it shows something.
        rim: The typical value along the content's outline.
        coverage: The share of the image that the content fills.
        is_framed: Whether the content is a rectangle, as it is in a padded picture.
    """

    low: float
    high: float
    backgrounds: tuple[float, ...] = ()
    detail: float = 0.0
    rim: float = 0.0
    coverage: float = 1.0
    is_framed: bool = False


def find_levels(planes: np.ndarray) -> Levels:
    """The levels of `(slices, height, width)` values, leaving out lone pixels and constant backgrounds."""
    step = -(-max(planes.shape[1:]) // _LARGEST_SIDE)
    planes = (planes.view(np.uint8) if planes.dtype == bool else planes)[:, ::step, ::step]
    backgrounds = _find_backgrounds(planes)
    stride = (planes.size // _SAMPLES) | 1  # odd, so that it seldom falls on the same columns in each row
    contents = [content for plane in planes if (content := _measure(plane, backgrounds, stride))]
    if not contents:
        return Levels(min(backgrounds), max(backgrounds))

    values = np.sort(np.concatenate([content.values for content in contents]))
    low = float(values[min(max(int(_DARK_SHARE * len(values)), 2), len(values) // 2)])
    high = max(low, *(content.top for content in contents))
    steps = np.concatenate([content.steps for content in contents])
    noise = _noise(steps, is_whole=planes.dtype.kind != "f")
    edge = max(content.edge for content in contents)
    structure = ramp(edge / noise, _EDGE_OF_NOISE, _EDGE_OF_OBJECT) if noise else float(edge > 0)
    texture = ramp(np.count_nonzero(steps) / max(len(steps), 1), 0.05, 0.15)
    detail = structure * texture

    coverage = sum(content.pixels for content in contents) / planes.size
    if backgrounds:
        # Round a flat disc, or in a drawing, the background is a level like any other. Anything outside it
        # stays a little darker or brighter still, so that no level of the drawing is lost.
        weight = (1 - detail) * ramp(1 - coverage, 0.0, 0.001)
        darkest, brightest = min(low, backgrounds[-1]), max(high, backgrounds[-1])
        reach = (brightest - darkest) / 2 or np.inf
        darkest = max(min(darkest, *backgrounds), darkest - reach)
        brightest = min(max(brightest, *backgrounds), brightest + reach)
        low, high = low + weight * (darkest - low), high + weight * (brightest - high)

    # Stretching a blank field would turn its noise into a picture.
    high = max(high, low + _BLANK_SPAN * noise * (1 - structure) ** 2)
    rim = float(np.median([content.rim for content in contents]))
    return Levels(low, high, backgrounds, detail, rim, coverage, all(content.is_rectangle for content in contents))


def flat_areas(plane: np.ndarray, value: float) -> np.ndarray:
    """Where a plane has `value` over an area or a whole line, rather than here and there by chance."""
    is_equal = np.ascontiguousarray(plane == value)
    seeds = (
        cv2.erode(is_equal.view(np.uint8), _NEIGHBOURS).view(bool) | is_equal.all(0) | is_equal.all(1, keepdims=True)
    )
    if not seeds.any():
        return seeds
    # With all that is joined to them, such as the slivers at the side of a round field of view.
    count, numbered = cv2.connectedComponents(is_equal.view(np.uint8))
    pieces = numbered.astype(np.int32, copy=False)
    if count == 2:
        return is_equal
    is_seeded = np.zeros(count, bool)
    is_seeded.put(pieces[seeds], True)
    return is_seeded.take(pieces)


def ramp(value: float, start: float, end: float) -> float:
    """0 up to `start`, 1 from `end`, and linear between them."""
    return min(max((value - start) / (end - start), 0.0), 1.0)


def _find_backgrounds(planes: np.ndarray) -> tuple[float, ...]:
    """The constant value along the border, if there is one, and another just inside that: padding, then a mask's."""
    planes = planes[:: -(-len(planes) // 16)]
    found: list[float] = []
    insides = [np.ones(plane.shape, bool) for plane in planes]
    for _ in range(2):
        outline = np.concatenate([plane[_outline(inside)] for plane, inside in zip(planes, insides, strict=True)])
        if not len(outline):
            break
        values, counts = np.unique(outline, return_counts=True)
        commonest = values[counts.argmax()].item()
        areas = [flat_areas(plane, commonest) for plane in planes]
        if commonest in found or not any(area.any() for area in areas):
            break
        found.append(commonest)
        insides = [inside & ~area for inside, area in zip(insides, areas, strict=True)]
    return tuple(found)


def _outline(inside: np.ndarray) -> np.ndarray:
    """The pixels of a selection that touch its outside or the image's border."""
    return inside & ~cv2.erode(inside.view(np.uint8), _NEIGHBOURS, borderValue=0).view(bool)


@dataclass(frozen=True)
class _Content:
    """What one plane holds apart from its backgrounds.

    Attributes:
        values: A sample of its values.
        top: The largest value, once lone pixels are removed.
        steps: A sample of the differences between neighbours.
        edge: The largest contrast within a few pixels.
        pixels: Their number.
        rim: The median along its outline.
    """

    values: np.ndarray
    top: float
    steps: np.ndarray
    edge: float
    pixels: int
    rim: float
    is_rectangle: bool


def _measure(plane: np.ndarray, backgrounds: Sequence[float], stride: int) -> _Content | None:
    """The content of one plane, or None if all of it is background."""
    inside = np.ones(plane.shape, bool)
    for background in backgrounds:
        inside &= ~flat_areas(plane, background)
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    if not width:
        return None
    # With a margin, so that the filters see a lone pixel's surroundings.
    window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    plane, inside = plane[window], np.ascontiguousarray(inside[window])
    values, rim = plane[inside], float(np.median(plane[_outline(inside)]))
    # Subtracting first keeps float32 precise under a large offset.
    relative = np.subtract(plane, rim, dtype=np.result_type(plane, np.float32)).astype(np.float32, order="C")
    smooth = cv2.medianBlur(relative, 3)
    # At the content's outline, the median could take the background's value.
    core = cv2.erode(inside.view(np.uint8), _NEIGHBOURS)
    contrast = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, _EDGE_WINDOW)
    return _Content(
        values=values[::stride],
        top=rim + cv2.minMaxLoc(smooth, core)[1] if core.any() else -np.inf,
        steps=np.abs(np.diff(relative)[inside[:, 1:] & inside[:, :-1]][::stride]),
        edge=cv2.minMaxLoc(contrast, cv2.erode(core, _EDGE_WINDOW))[1],
        pixels=len(values),
        rim=rim,
        is_rectangle=len(values) > 0.98 * width * height,
    )


def _noise(steps: np.ndarray, is_whole: bool) -> float:
    """The noise's standard deviation, from the small differences between neighbours, which edges do not reach."""
    if not len(steps):
        return 0.0
    spread = float(np.percentile(steps, 25)) / 0.45  # the lower quartile of |a - b| for two normal draws
    # Noise of less than a count leaves most whole numbers equal to their neighbours.
    return max(spread, min(float(np.minimum(steps, 2).mean()), 1.0)) if is_whole else spread
