"""Tells slides from other inputs, and reads their windows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from kzoo.core.errors import InputError
from kzoo.io import Source
from kzoo.io.instruments.formats import open_image, reading
from kzoo.io.instruments.image import Level, OpenImage
from kzoo.io.sources import TIFF_SUFFIXES, suffix_of

MAX_SLIDE_PIXELS = 200_000_000_000
_LEAST_PIXELS, _LEAST_WITHOUT_PYRAMID = 2**24, 250_000_000


class Window(NamedTuple):
    """A rectangle of pixels, without its bottom row and right column."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and its columns."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def sides(self) -> tuple[int, int]:
        """Its height and its width."""
        return self.bottom - self.top, self.right - self.left

    def within(self, outer: "Window") -> "Window":
        """The same pixels, counted from another window's corner."""
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def shared_with(self, other: "Window") -> "Window | None":
        """The pixels of both, if there are any."""
        shared = Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return shared if min(shared.sides) > 0 else None

    def on_grid(self, own: tuple[int, int], other: tuple[int, int]) -> "Window":
        """The pixels that cover it in the same image at `other` sides."""
        top, left = (end * new // old for end, new, old in zip(self[:2], other, own, strict=True))
        bottom, right = (-(-end * new // old) for end, new, old in zip(self[2:], other, own, strict=True))
        return Window(top, left, bottom, right)

    def blocks(self, side: int) -> list["Window"]:
        """Its parts on the image's grid of squares of this side."""
        tops, lefts = (range(start - start % side, stop, side) for start, stop in zip(self[:2], self[2:], strict=True))
        squares = (Window(top, left, top + side, left + side) for top, left in product(tops, lefts))
        return [part for square in squares if (part := self.shared_with(square))]


def is_slide(source: Source, has_region: bool = False) -> bool:
    """Whether an input is done by window: an SVS, or any large plane that is stored in tiles."""
    if source.parts or source.problem:
        return False
    with suppress(Exception):  # reading it the usual way will say what is wrong
        if source.is_instruments:
            with open_image(source.files[0], source.frames) as image:
                pixels = bool(image.block and image.depth == 1) * image.levels[0].height * image.levels[0].width
            return pixels > (0 if has_region or suffix_of(source.files[0]) == ".svs" else _LEAST_PIXELS)
        if suffix_of(source.files[0]) in TIFF_SUFFIXES:
            from kzoo.io.tiff.reading import glance

            pixels, is_pyramid, _ = glance(source.files[0])
            return pixels > (0 if has_region else _LEAST_PIXELS if is_pyramid else _LEAST_WITHOUT_PYRAMID)
    return False


@contextmanager
def open_slide(source: Source) -> Iterator[OpenImage]:
    """The slide, once it is known to be within the limit."""
    with ExitStack() as stack:
        with reading(source):  # only the opening: what the caller then does is not a fault of the file
            image = stack.enter_context(open_image(source.files[0], source.frames))
        if (pixels := image.levels[0].height * image.levels[0].width) > MAX_SLIDE_PIXELS:
            raise InputError(f"{source}: {pixels:,} pixels is past the limit of {MAX_SLIDE_PIXELS:,} for a slide")
        yield image


def read_window(level: Level, window: Window, block: int) -> tuple[np.ndarray | None, list[Window]]:
    """The `(height, width, channels)` pixels, or None if none can be read; and the blocks that are damaged.

    Those take the typical colour of the rest, so that they show nothing.
    """
    if (pixels := _attempt(level, window)) is not None:
        return pixels, []
    parts = {part: _attempt(level, part) for part in window.blocks(block)}
    sound = [part for part in parts.values() if part is not None]
    if not sound:
        return None, list(parts)
    typical = np.median(np.concatenate([part[::8, ::8].reshape(-1, part.shape[-1]) for part in sound]), 0)
    pixels = np.empty((*window.sides, len(typical)), sound[0].dtype)
    for place, part in parts.items():
        pixels[place.within(window).slices] = typical if part is None else part
    return pixels, [place for place, part in parts.items() if part is None]


def _attempt(level: Level, window: Window) -> np.ndarray | None:
    try:
        pixels = level.read(*window.slices)[0]
    except MemoryError:
        raise
    except Exception:  # each decoder has errors of its own
        return None
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        return None
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
