"""TIFF, with OME and ImageJ metadata."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile

from kzoo.core.errors import InputError, listing
from kzoo.io.orientation import as_displayed, turned_spacing, valid_orientation
from kzoo.io.scan import Scan, check_size
from kzoo.io.tiff.calibration import channel_names_in, read_spacing
from kzoo.io.tiff.colours import colours_of, decode, is_lossy
from kzoo.io.tiff.damage import check_pixel_data, survey_pages
from kzoo.io.tiff.layout import Layout, find_layout
from kzoo.io.tiff.ome import Ome, read_ome

# tifffile would otherwise look for the other files of a Micro-Manager set by itself.
_NO_SEARCHING: dict[str, Any] = {"is_mmstack": False, "is_ndtiff": False}


def read_tiff(path: Path, as_mask: bool) -> Scan:
    """Reads a TIFF's one image or stack, with the rest of its planes if it is part of a multi-file OME-TIFF."""
    with _opened(path) as (tiff, ome):
        layout = find_layout(tiff, path)
        keyframe = layout.parts[0].keyframe
        is_expanded = keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and not layout.has_channel_pages
        check_size(path, layout.grid, layout.channels + 2 * is_expanded)
        pages = [page for part in layout.parts for page in _pages_of(part)]
        check_pixel_data(pages, path)
        orientation = _orientation(layout, path)
        has_depth = bool(layout.stack_axes) and not layout.is_movie
        imagej_axes = _imagej_axes(layout, tiff.series[0].kind)
        first_pages = layout.first_pages
        return Scan(
            as_displayed(_pixels(layout, path, as_mask), orientation),
            str(path),
            spacing=turned_spacing(read_spacing(tiff, ome, has_depth), orientation),
            lossy=any(is_lossy(part.keyframe) for part in layout.parts),
            is_movie=layout.is_movie,
            has_stains=layout.has_channel_pages,
            channel_names=channel_names_in(ome, layout.channels),
            orientation=orientation,
            pages=None if imagej_axes or first_pages[-1] < len(first_pages) else tuple(first_pages),
            slice_files=_slice_files(path, ome, pages, first_pages),
            imagej_axes=imagej_axes,
        )


class Glance(NamedTuple):
    """What a TIFF's header says. `pixels` is 0 unless it is one plane that can be read by window."""

    pixels: int
    is_pyramid: bool
    channel_names: tuple[str, ...]


def glance(path: Path) -> Glance:
    """Reads no pixels."""
    with tifffile.TiffFile(path, is_ome=False, **_NO_SEARCHING) as plain:
        ome = read_ome(path, plain.pages.first.description if plain.pages.first.is_ome else None)
        count = len(ome.root.findall("{*}Image/{*}Pixels")[0].findall("{*}Channel")) if ome else 0
        if not plain.pages.first.is_tiled or (ome and (ome.members or ome.outside or ome.companion)):
            return Glance(0, False, channel_names_in(ome, count))
    with tifffile.TiffFile(path, **_NO_SEARCHING) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        is_plain = page.photometric in (1, 2) or (page.photometric == 6 and page.compression == 7)  # grey, RGB, JPEG
        is_plane = is_plain and set(series.axes) <= set("CYXS") and page.tags.valueof("Orientation", 1) == 1
        return Glance(is_plane * page.imagewidth * page.imagelength, series.is_pyramidal, channel_names_in(ome, count))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[tifffile.TiffFile, Ome | None]]:
    """The file and its OME metadata, once it and every other file that it needs are known to be whole."""
    with tifffile.TiffFile(path, **_NO_SEARCHING) as tiff:
        kinds_of_page = survey_pages(tiff, path)
        ome = read_ome(path, tiff.ome_metadata)
        if ome is None:
            # Pages that are all alike are read faster. tifffile would judge that by a few of them.
            vars(tiff).update(is_ome=False, is_uniform=kinds_of_page == 1 and not tiff.pages.first.subifds)
            yield tiff, None
            return
    _check_members(ome, path)
    xml = ElementTree.tostring(ome.root, "unicode")
    with tifffile.TiffFile(path, omexml=xml, is_shaped=False, is_uniform=False, **_NO_SEARCHING) as tiff:
        yield tiff, ome


def _check_members(ome: Ome, path: Path) -> None:
    """Refuses a multi-file image with a file that is elsewhere, missing or damaged."""
    if ome.outside:
        raise InputError(f"{path}: part of its image is in another folder, which is not read: {listing(ome.outside)}")
    if missing := [member.name for member in ome.members if not member.is_file()]:
        raise InputError(f"{path}: part of its image is missing. Put {listing(missing)} beside it.")
    for member in ome.members:
        try:
            with tifffile.TiffFile(member) as tiff:
                survey_pages(tiff, member)
        except (tifffile.TiffFileError, OSError, IndexError) as error:
            raise InputError(f"{member}: cannot be read: {error}") from error


def _pages_of(part: Any) -> list[Any]:
    """A series' pages, or the one page. Pixels that lie in one block are read as one, so its first page will do."""
    if isinstance(part, tifffile.TiffPage):
        return [part]
    return list(part.pages) if part.kind == "ome" or part.dataoffset is None else [part.keyframe]


def _orientation(layout: Layout, path: Path) -> int:
    """The orientation that all the pages share."""
    orientations = {valid_orientation(part.keyframe.tags.valueof("Orientation")) for part in layout.parts}
    if len(orientations) > 1:
        raise InputError(f"{path}: its pages have different orientations. Save each as its own file.")
    return orientations.pop()


def _pixels(layout: Layout, path: Path, as_mask: bool) -> np.ndarray:
    """Every page, as `(slices, height, width, channels)`."""
    parts = [colours_of(decode(part), part.keyframe, path, as_mask, layout.has_channel_pages) for part in layout.parts]
    # A page of greys may lie among pages with a palette.
    pixels = parts[0][None] if len(parts) == 1 else np.stack(np.broadcast_arrays(*parts))
    return pixels.transpose(layout.order).reshape(*layout.grid, -1)


def _imagej_axes(layout: Layout, kind: str) -> str:
    """ImageJ takes axes from its own metadata, and Fiji also from a microscope's. Other pages are a flat stack."""
    if kind == "imagej" or (
        kind not in ("generic", "uniform", "shaped") and layout.has_channel_pages and len(layout.parts) == 1
    ):
        return layout.stack_axes + "C" * layout.has_channel_pages
    return ""


def _slice_files(path: Path, ome: Ome | None, pages: list[Any], first_pages: list[int]) -> tuple[Path, ...] | None:
    """The file that holds each slice's first channel, if the image has several files."""
    if ome is None or not ome.members:
        return None
    # tifffile follows links, and the user knows the files by the links' names.
    files = {file.resolve(): file for file in (path, *ome.members)}
    return tuple(files[Path(pages[index].parent.filehandle.path).resolve()] for index in first_pages)
