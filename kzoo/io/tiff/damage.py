"""Refuses a TIFF that is cut short. tifffile would log that, and return fewer pages or zeros."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tifffile

from kzoo.core.errors import InputError

_VALUE_SIZES = {int(kind): struct.calcsize("<" + form) for kind, form in tifffile.TIFF.DATA_FORMATS.items()}
_FIRST_PRIVATE_TAG = 32768  # a broken private tag says nothing about the pixels
_STORAGE_TAGS = {
    tifffile.TIFF.TAGS[name]
    for names in (
        "NewSubfileType SubfileType SubIFDs ImageWidth ImageLength ImageDepth Orientation",
        "BitsPerSample SampleFormat SamplesPerPixel ExtraSamples PhotometricInterpretation ColorMap",
        "Compression Predictor FillOrder PlanarConfiguration RowsPerStrip TileWidth TileLength",
    )
    for name in names.split()
}


def cut_short(path: object, cause: str) -> InputError:
    """The error for a file that lacks some of what it lists."""
    return InputError(f"{path}: is cut short or damaged: {cause}. Copy or export it again.")


def survey_pages(tiff: tifffile.TiffFile, path: Path) -> int:
    """Checks that the chain of pages ends properly, and counts the different ways in which they are stored."""
    form, file = tiff.tiff, tiff.filehandle
    seen: set[int] = set()
    kinds = set()

    def read(layout: str) -> Any:
        """The next number in the file."""
        return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]

    try:
        file.seek(8 if tiff.is_bigtiff else 4)
        offset = read(form.offsetformat)
        while offset:
            if offset in seen:
                raise cut_short(path, "its pages form a loop")
            seen.add(offset)
            file.seek(min(offset, file.size))
            tags = file.read(min(read(form.tagnoformat) * form.tagsize, file.size))
            offset = read(form.offsetformat)
            kinds.add(_storage(tiff, tags, path))
    except struct.error:
        raise cut_short(path, f"it ends before page {max(len(seen), 1)}") from None
    if not seen:
        raise cut_short(path, "it has no pages")
    return len(kinds)


def _storage(tiff: tifffile.TiffFile, tags: bytes, path: Path) -> tuple[tuple[int, bytes], ...]:
    """The raw tags that say how a page's pixels are stored. Refuses a page whose tags run past the file's end."""
    form, file = tiff.tiff, tiff.filehandle
    storage = []
    for code, kind, count, value in struct.iter_unpack(form.tagheaderformat, tags):
        size = count * _VALUE_SIZES.get(kind, 0)
        if size > form.tagoffsetthreshold and code < _FIRST_PRIVATE_TAG:
            (start,) = struct.unpack(form.offsetformat, value)
            if start + size > file.size:
                raise cut_short(path, "it ends before a page's tags")
            if code in _STORAGE_TAGS:
                file.seek(start)
                value = file.read(size)
        if code in _STORAGE_TAGS:
            storage.append((code, value))
    return tuple(storage)


def check_pixel_data(pages: Iterable[Any], path: Path) -> None:
    """Checks that each page is there, and that its strips or tiles lie in its file."""
    for number, page in enumerate(pages, 1):
        if page is None or not any(page.dataoffsets) or not any(page.databytecounts):
            raise cut_short(path, f"plane {number} is missing")
        file = page.parent.filehandle
        end = max(start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=False))
        if page.keyframe.is_contiguous:  # some writers overstate the last strip
            end = min(end, page.dataoffsets[0] + page.keyframe.nbytes)
        if end > file.size:
            raise cut_short(path, f"{file.name} ends before the pixels of plane {number}")
