"""The one reader behind `segment`, `train` and `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from kzoo.core.errors import InputError, listing
from kzoo.core.spec import MAX_CHANNELS, ImageSpec
from kzoo.io.dicom.sets import is_dicom
from kzoo.io.instruments.formats import open_image, reading
from kzoo.io.pictures import SUFFIXES as PICTURE_SUFFIXES
from kzoo.io.pictures import read_picture
from kzoo.io.scan import Scan, check_size
from kzoo.io.sources import NIFTI_SUFFIXES, TIFF_SUFFIXES, Channels, Source, search, suffix_of


def read_scan(image: Any, spec: ImageSpec | None = None, channels: Channels | None = None) -> Scan:
    """Reads an image or a volume, with its own values and on its own grid.

    Args:
        image: A file; a folder holding one DICOM series; an array shaped `(height, width)`,
            `(height, width, channels)` or `(slices, height, width, channels)`; or a mapping from channel
            names to any of those.
        spec: If given, the scan comes back with one grey channel or with the spec's own, or is refused.
        channels: For the spec's channels by name, which of the file's channels to take: by its name, or counted
            from 0.

    Example:
        >>> read_scan("patient.nii.gz").pixels.shape
        (3, 32, 32, 1)
    """
    if isinstance(image, str | PathLike):
        image = _only_source(Path(image), channels)
    if isinstance(image, Source) and image.problem:
        raise InputError(f"{image}: {image.problem}")
    if isinstance(image, Source) and image.parts:
        image = image.parts
    if isinstance(image, Mapping):
        scan, channels = _stacked(image), {name: index for index, name in enumerate(image)}
    else:
        scan = read_source(image) if isinstance(image, Source) else _from_array(image)
    return with_channels(scan, spec, channels) if spec else scan


def read_source(source: Source, as_mask: bool = False) -> Scan:
    """Decodes a source's files. With `as_mask`, palette indices stay indices."""
    path = source.files[0]
    suffix = suffix_of(path)
    with reading(source):
        if suffix in PICTURE_SUFFIXES:
            scan = read_picture(path, as_mask)
        elif suffix in TIFF_SUFFIXES:
            from kzoo.io.tiff.reading import read_tiff

            scan = read_tiff(path, as_mask)
        elif suffix in NIFTI_SUFFIXES:
            from kzoo.io.nifti import read_nifti

            scan = read_nifti(path)
        elif source.is_instruments:
            with open_image(path, source.frames) as image:
                scan = replace(image.scan(), name=str(source))
        else:
            scan = _read_other(source, as_mask)
    return _checked(replace(scan, files=source.files))


def _read_other(source: Source, as_mask: bool) -> Scan:
    from kzoo.io.dicom.reading import read_dicom

    if not is_dicom(source.files[0]):
        raise InputError(
            f"{source}: not a PNG, JPEG, BMP, GIF, WebP, TIFF, NIfTI or DICOM file, nor named like a microscope's"
        )
    return read_dicom(source.files, str(source), source.frames, as_mask)


def _only_source(path: Path, channels: Channels | None) -> Source:
    found = search([path], channels, masks="by name")
    sources = found.sources
    if not sources and path in found.passed_over:
        raise InputError(f"{path}: {found.passed_over[path]}")
    if len(sources) != 1:
        raise InputError(f"{path}: expected one image or series, but found {len(sources)}. {listing(sources)}".strip())
    return sources[0]


def _from_array(image: Any) -> Scan:
    if isinstance(image, Scan):
        return image
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image)
        image = image.convert("RGB") if image.mode in ("P", "RGBA", "LA", "CMYK") else image
    pixels = np.asarray(image)
    if not 2 <= pixels.ndim <= 4:
        raise InputError(
            "An array must be (height, width), (height, width, channels) or (slices, height, width, channels). "
            f"Received: shape {pixels.shape}"
        )
    pixels = pixels if pixels.ndim == 4 else np.atleast_3d(pixels)[None]
    check_size("the array", pixels.shape[:3], pixels.shape[3])
    return _checked(Scan(pixels))


def _checked(scan: Scan) -> Scan:
    pixels = scan.pixels
    if pixels.dtype.kind not in "biuf":
        raise InputError(f"{scan.name}: values must be real numbers, not {pixels.dtype}")
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        raise InputError(f"{scan.name}: holds NaN or infinite values. Replace them, with numpy.nan_to_num for example.")
    return replace(scan, pixels=pixels.astype(pixels.dtype.newbyteorder("="), copy=False))


def _stacked(parts: Mapping[str, Any]) -> Scan:
    scans = [read_scan(part, ImageSpec(channels=(name,))) for name, part in parts.items()]
    if not scans:
        raise InputError("The mapping of channels is empty")
    pixels = np.concatenate([scan.on_grid_of(scans[0]) for scan in scans], -1)
    return replace(scans[0], pixels=pixels, files=tuple(file for scan in scans for file in scan.files))


def with_channels(scan: Scan, spec: ImageSpec, channels: Channels | None) -> Scan:
    """The scan with one grey channel or with the spec's own. Other channels must be picked."""
    pixels, wanted = scan.pixels, len(spec.channels)
    count = pixels.shape[-1]
    if channels:
        return replace(scan, pixels=pixels[..., _picked(scan, spec, channels)], unpicked=pixels)
    if spec.single_channel and scan.has_stains and not is_grey(pixels):
        raise _which_channel(scan, spec)
    if count == wanted or (count == 1 and (wanted == 3 or spec.stand_in)):
        return scan
    if count == 4 and pixels[..., 3].min() == pixels[..., 3].max() > 0:  # opaque alpha
        return with_channels(replace(scan, pixels=pixels[..., :3]), spec, None)
    if count == 3 and is_grey(pixels):
        return with_channels(replace(scan, pixels=pixels[..., :1]), spec, None)
    raise _which_channel(scan, spec)


def _which_channel(scan: Scan, spec: ImageSpec) -> InputError:
    count = scan.pixels.shape[-1]
    if spec.single_channel and count <= MAX_CHANNELS:
        name, own = spec.single_channel, f" ({listing(scan.channel_names, 12)})" * bool(scan.channel_names)
        return InputError(
            f"{scan.name}: has {count} channels{own}. Say which shows the {name}, as in --channels {name}=0."
        )
    example = ",".join(f"{name}={min(index, count - 1)}" for index, name in enumerate(spec.channels))
    advice = f"Say which is which, as in --channels {example}"
    if count > MAX_CHANNELS:
        advice = "Channels go last; a stack of grey slices is shaped (slices, height, width, 1)"
    return InputError(f"{scan.name}: has {count} channels, but the model takes {listing(spec.channels)}. {advice}.")


def is_grey(pixels: np.ndarray) -> bool:
    """Whether all channels are equal."""
    return all(np.array_equal(pixels[..., 0], pixels[..., index]) for index in range(1, pixels.shape[-1]))


def _picked(scan: Scan, spec: ImageSpec, channels: Channels) -> list[int]:
    check_channel_names(spec, channels)
    names = channels if list(channels) == [spec.single_channel] else spec.channels
    picks = [channels[name if name in channels else str(spec.stand_in)] for name in names]
    count, own = scan.pixels.shape[-1], [name.casefold() for name in scan.channel_names]
    indices = []
    for pick in picks:
        if isinstance(pick, int) and 0 <= pick < count:
            indices.append(pick)
        elif own.count(str(pick).casefold()) == 1:
            indices.append(own.index(str(pick).casefold()))
        else:
            called = f", called {listing(scan.channel_names, 12)}" * bool(own)
            raise InputError(f"{scan.name}: has channels 0 to {count - 1}{called}, but {dict(channels)} was asked")
    return indices


def check_channel_names(spec: ImageSpec, channels: Channels) -> None:
    """Refuses a choice of channels that does not fit the spec's."""
    if list(channels) == [spec.single_channel]:
        return
    if unknown := [name for name in channels if name not in spec.channels]:
        own = listing(spec.channels) + (f", or {spec.single_channel} alone" if spec.single_channel else "")
        raise InputError(f"The model has no channel {listing(unknown)}. Its channels are {own}.")
    if spec.stand_in not in channels and (missing := [name for name in spec.channels if name not in channels]):
        raise InputError(f"The model also needs the channel {spec.stand_in or listing(missing)}")
