"""Decodes TIFF pages, and turns their samples into grey, RGB or labels."""

import mmap
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from kzoo.core.errors import InputError
from kzoo.io.pictures import painted
from kzoo.io.tiff.layout import is_saved_array

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_UNKNOWN_COLOURS = (PHOTOMETRIC.ITULAB, PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_CMYK_INKS = 1


def is_lossy(page: TiffPage) -> bool:
    """Whether the page's compression or colour space has changed the values that were saved."""
    return page.compression in _JPEG or page.photometric in (PHOTOMETRIC.YCBCR, *_LAB)


def decode(part: Any) -> np.ndarray:
    """The samples of a page or a series of pages, on a last axis even if there is only one."""
    if _needs_libtiff(part.keyframe):
        pages = [part] if isinstance(part, TiffPage) else part.pages
        sides = [side for axis, side in zip(part.axes, part.shape, strict=True) if axis != "S"]
        return np.stack([_from_libtiff(page) for page in pages]).reshape(*sides, -1)
    pixels = part.asarray().reshape(part.shape)
    return np.moveaxis(pixels, part.axes.index("S"), -1) if "S" in part.axes else pixels[..., None]


def _needs_libtiff(page: TiffPage) -> bool:
    """tifffile converts YCbCr only inside interleaved JPEG."""
    is_converted = page.compression in _JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel == 3 and not is_converted


def _from_libtiff(page: Any) -> np.ndarray:
    """A YCbCr page as RGB, by its own subsampling, coefficients and range."""
    with (
        Path(page.parent.filehandle.path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        rgba = imagecodecs.tiff_decode(content, index=page.index, asrgb=True)
    # libtiff applies an orientation's flips, but not its transposition. This puts the pixels back.
    flips = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}
    return np.flip(rgba[..., :3], flips.get(page.keyframe.tags.valueof("Orientation"), ()))


def colours_of(samples: np.ndarray, page: TiffPage, path: Path, as_mask: bool, has_channels: bool) -> np.ndarray:
    """Grey or RGB, and then any extra samples but alpha. A mask keeps its stored numbers as labels.

    Args:
        has_channels: Whether the page is one of several channels, whose palette is then only a way to show it.
    """
    if page.photometric in _UNKNOWN_COLOURS:
        raise InputError(f"{path}: its colours are {PHOTOMETRIC(page.photometric).name}. Save it as RGB or grey.")
    if page.photometric in _LAB and page.compression in _JPEG:  # the decoder would take it for YCbCr
        raise InputError(f"{path}: holds Lab colours under JPEG compression. Save it as RGB, or with LZW.")
    kinds = page.extrasamples if len(page.extrasamples) < samples.shape[-1] else ()
    count = samples.shape[-1] - len(kinds)
    colours, extras = samples[..., :count], samples[..., count:]
    alphas = [index for index, kind in enumerate(kinds) if kind in _ALPHA]
    if not as_mask and _is_fourth_channel(extras, page):
        alphas = []
    if alphas and kinds[alphas[0]] == EXTRASAMPLE.ASSOCALPHA:
        colours = _without_premultiplication(colours, extras[..., alphas[:1]], _full_scale(page))
    colours = _converted(colours, page, keeps_numbers=as_mask, uses_palette=not has_channels)
    if alphas and as_mask:
        colours = painted(colours, extras[..., alphas[:1]])
    extras = np.delete(extras, alphas, -1)
    return np.concatenate([colours, extras], -1) if extras.size else colours


def _is_fourth_channel(extras: np.ndarray, page: TiffPage) -> bool:
    """tifffile labels any array of four channels as RGBA, so in its files only an opaque fourth one is alpha."""
    is_rgba = page.photometric == PHOTOMETRIC.RGB and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    return bool(is_saved_array(page) and is_rgba and extras.size and not extras.min() == extras.max() > 0)


def _full_scale(page: TiffPage) -> int:
    """The value of white, or of full ink or opacity."""
    assert page.dtype is not None
    if page.dtype.kind == "f":
        return 1
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8  # tifffile widens RGB565
    return 2 ** (bits - (page.dtype.kind == "i")) - 1


def _without_premultiplication(colours: np.ndarray, alpha: np.ndarray, full: int) -> np.ndarray:
    """The colours as they were before associated alpha darkened them."""
    gain = np.divide(full, alpha, out=np.zeros(alpha.shape, np.float32), where=alpha > 0)
    if colours.dtype.kind == "f":
        return colours * gain
    return np.rint(colours * gain).clip(0, full).astype(colours.dtype)


def _converted(colours: np.ndarray, page: TiffPage, keeps_numbers: bool, uses_palette: bool) -> np.ndarray:
    """Samples without their extras, as grey or RGB."""
    full, count = _full_scale(page), colours.shape[-1]
    if page.photometric in _LAB and count == 3:
        return _rgb_from_lab(colours, page)
    if page.photometric == PHOTOMETRIC.SEPARATED and count == 4 and page.tags.valueof("InkSet", 1) == _CMYK_INKS:
        light = full - colours.astype(np.float32)
        rgb = light[..., :3] * light[..., 3:] / full
        return (rgb if colours.dtype.kind == "f" else np.rint(rgb)).astype(colours.dtype)
    if keeps_numbers:
        return colours
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and uses_palette:
        palette = page.colormap >> (8 if page.colormap.max() > 255 else 0)  # some writers store 8 bits
        return palette.astype(np.uint8).T[colours[..., 0].astype(np.uint16)]
    colours = colours.astype(np.uint8) if colours.dtype == bool else colours
    if page.photometric == PHOTOMETRIC.MINISWHITE and colours.dtype.kind == "u":  # other types have no stated black
        colours = full - colours
    if colours.dtype == np.uint8 and full < 255:
        return np.rint(np.linspace(0, 255, full + 1)).astype(np.uint8)[colours]
    return colours


def _rgb_from_lab(lab: np.ndarray, page: TiffPage) -> np.ndarray:
    """8-bit sRGB from Lab under D50, through Pillow's colour management."""
    if lab.dtype.kind == "f":
        lab = np.rint(lab * (2.55, 1, 1) + (0, 128, 128)).clip(0, 255)
    else:
        bits = 8 * lab.dtype.itemsize
        lab = lab.astype(f"u{lab.dtype.itemsize}")
        if page.photometric == PHOTOMETRIC.CIELAB:  # its a and b are signed; ICC's and Pillow's are offset
            lab[..., 1:] ^= 1 << (bits - 1)
        lab = np.rint(lab / np.float32(2 ** (bits - 8))).clip(0, 255)
    bands = np.moveaxis(lab.astype(np.uint8).reshape(-1, *lab.shape[-2:]), -1, 0)
    picture = Image.merge("LAB", [Image.fromarray(band) for band in bands])
    return np.asarray(picture.convert("RGB")).reshape(lab.shape)
