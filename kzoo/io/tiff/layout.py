"""Which of a TIFF's pages are the image, and what their axes mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tifffile

from kzoo.core.errors import InputError
from kzoo.core.spec import MAX_CHANNELS
from kzoo.io.tiff.damage import cut_short

_PREVIEWS = ("thumbnail", "label", "macro", "overview")
_UNNAMED = "IQ"  # tifffile's axes for pages, and for an array that was saved without names for its axes
_CHANNELS = "CES"  # channels, wavelengths and the samples of a pixel
_NARROWEST_PICTURE = 16
_NAME_THE_AXES = 'Name its axes, as in tifffile.imwrite(path, array, metadata={"axes": "YXC"}), or "ZYX", or "ZCYX"'


@dataclass(frozen=True)
class Layout:
    """The parts of an image, which are single pages or series of them, taken as one array.

    Attributes:
        axes: tifffile's letter for each axis. The first runs over the parts, and the last over a pixel's samples.
    """

    parts: Sequence[Any]
    axes: str
    shape: tuple[int, ...]

    @property
    def stack_axes(self) -> str:
        """The axes along which it has several slices or frames."""
        sides = zip(self.axes, self.shape, strict=True)
        return "".join(axis for axis, side in sides if side > 1 and axis not in "YX" + _CHANNELS)

    @property
    def is_movie(self) -> bool:
        """Whether the file says that its pages are something other than depth."""
        return any(axis not in "Z" + _UNNAMED for axis in self.stack_axes)

    @property
    def has_channel_pages(self) -> bool:
        """Whether it has channels besides the samples of a pixel."""
        return self.size_along("CE") > 1

    @property
    def grid(self) -> tuple[int, int, int]:
        """Slices, height and width."""
        return self.size_along(self.stack_axes), self.size_along("Y"), self.size_along("X")

    @property
    def channels(self) -> int:
        """How many values it stores for each pixel."""
        return self.size_along(_CHANNELS)

    @property
    def order(self) -> list[int]:
        """The transposition to slices, height, width and channels."""
        ranks = {"Y": 1, "X": 2} | dict.fromkeys(_CHANNELS, 3)
        return sorted(range(len(self.axes)), key=lambda index: ranks.get(self.axes[index], 0))

    @property
    def first_pages(self) -> list[int]:
        """Where each slice starts among all the image's pages."""
        # Axes before the stack's repeat it whole. Those after it put several pages in each slice.
        before = math.prod(self.shape[: self.axes.rindex(self.stack_axes)]) if self.stack_axes else 1
        step = max(math.prod(self.shape) // before // self.grid[0] // self.parts[0].keyframe.size, 1)
        return [index * step for index in range(self.grid[0])]

    def size_along(self, axes: str) -> int:
        """The product of the sides along some axes."""
        return math.prod(side for axis, side in zip(self.axes, self.shape, strict=True) if axis in axes)


def find_layout(tiff: tifffile.TiffFile, path: Path) -> Layout:
    """The file's one image or stack. Refuses a file that holds more, unless it marks the rest as previews."""
    kind = tiff.series[0].kind
    parts = _plain_pages(tiff) if kind == "generic" else _declared_series(tiff)
    described = [(_sides(part), part.dtype) for part in parts]
    if any(other != described[0] for other in described) or _has_unlisted_pages(tiff):
        raise InputError(f"{path}: holds images of different sizes, depths or kinds. Save each as its own file.")
    _check_page_count(tiff, parts, path)
    axes, shape = zip(*described[0][0], strict=True)
    # Several declared series are separate pictures, such as a stage's positions.
    names = ("I" if kind in ("generic", "shaped") else "R") + "".join(axes)
    if is_saved_array(parts[0].keyframe):
        # In OME and ImageJ files, tifffile calls the pages channels unless it is told otherwise.
        made_up = _UNNAMED + "C" if kind in ("ome", "imagej") else _UNNAMED
        names = _with_channels_last(names, (len(parts), *shape), made_up, path)
    layout = Layout(parts, names, (len(parts), *shape))
    if len(layout.stack_axes) > 1:
        advice = _NAME_THE_AXES if layout.stack_axes.count("Q") > 1 else "Save one stack in each file"
        raise InputError(
            f"{path}: has more than one axis of pages ({parts[0].axes} {parts[0].shape}, {len(parts)} series). "
            f"{advice}."
        )
    return layout


def is_saved_array(page: tifffile.TiffPage) -> bool:
    """Whether tifffile wrote it, which guesses from an array's shape what the axes and samples mean."""
    return page.is_shaped or page.software == "tifffile.py"


def _sides(part: Any) -> list[tuple[str, int]]:
    """Each axis of a page or a series with its length, and the samples last."""
    sides = list(zip(part.axes, part.shape, strict=True))
    return [*((axis, side) for axis, side in sides if axis != "S"), ("S", dict(sides).get("S", 1))]


def _plain_pages(tiff: tifffile.TiffFile) -> list[Any]:
    """The pages in the file's order. tifffile regroups them by compression, and takes any half-size one for a level."""
    pages: list[Any] = []
    for series in tiff.series:
        pages += series.pages
        pages += [page for level in series.levels[1:] for page in level.pages if page and not page.is_subifd]
    pages.sort(key=lambda page: page.treeindex)
    largest = max(page.size for page in pages)
    return [page for page in pages if not _is_preview(page)] or [page for page in pages if page.size == largest]


def _is_preview(page: Any) -> bool:
    """Whether the file marks a page as a smaller copy of another, or as its transparency."""
    return page.keyframe.is_reduced or page.keyframe.is_mask


def _declared_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The series that the metadata describes, without thumbnails and a slide's label."""
    largest = max(tiff.series, key=lambda series: series.keyframe.size)
    return [
        series
        for series in tiff.series
        if series.keyframe.size == largest.keyframe.size
        or not (_is_preview(series) or series.keyframe.is_subifd or series.name.lower().startswith(_PREVIEWS))
    ]


def _has_unlisted_pages(tiff: tifffile.TiffFile) -> bool:
    """Whether there are pictures that the file's OME or ImageJ metadata leaves out."""
    first = tiff.series[0]
    if first.kind == "ome":
        listed = {page.index for series in tiff.series for page in series.pages if page and page.parent is tiff}
    elif first.kind == "imagej":
        listed = set(range(first.size // first.keyframe.size))
    else:
        return False
    return any(not _is_preview(tiff.pages.get(index)) for index in range(len(tiff.pages)) if index not in listed)


def _check_page_count(tiff: tifffile.TiffFile, parts: Sequence[Any], path: Path) -> None:
    """Refuses a stack with fewer planes than its metadata lists."""
    if tiff.series[0].kind == "generic":
        listed = (tiff.imagej_metadata or {}).get("images", 1)
        if listed > len(parts):
            raise cut_short(path, f"it lists {listed} planes and holds {len(parts)}")
        return
    for series in parts:
        listed = series.size // series.keyframe.size
        if series.dataoffset is None and listed > len(series.pages):
            raise cut_short(path, f"it lists {listed} planes and holds {len(series.pages)}")


def _with_channels_last(axes: str, shape: tuple[int, ...], made_up: str, path: Path) -> str:
    """Renames the axes of a `(height, width, channels)` array that was saved as pages of `width` by `channels`."""
    longer = [index for index, side in enumerate(shape) if side > 1 or axes[index] in "YX"][-3:]
    names = "".join(axes[index] for index in longer)
    if len(names) < 3 or names[0] not in made_up or names[1:] != "YX":
        return axes
    pages, height, width = (shape[index] for index in longer)
    if width < _NARROWEST_PICTURE and 2 * width <= min(pages, height):
        renamed = ["Q" if axis in "YX" else axis for axis in axes]
        for index, axis in zip(longer, "YXC", strict=True):
            renamed[index] = axis
        return "".join(renamed)
    if names[0] == "Q" and width <= MAX_CHANNELS and 4 * width <= min(pages, height):
        raise InputError(
            f"{path}: an array of {pages}x{height}x{width} may be {pages} slices or {width} channels. {_NAME_THE_AXES}."
        )
    return axes
