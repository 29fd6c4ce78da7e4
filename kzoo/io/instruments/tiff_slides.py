"""Aperio SVS and other tiled TIFFs, by window through tifffile and zarr."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tifffile
import zarr

from kzoo.io.instruments.image import OpenImage, known_spacing, level_of
from kzoo.io.tiff.calibration import channel_names_in, read_spacing
from kzoo.io.tiff.colours import is_lossy
from kzoo.io.tiff.ome import read_ome


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """The slide alone. Its label and its thumbnail are not inputs."""
    return {(): ""}


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """The file's first series."""
    with ExitStack() as stack:
        tiff = stack.enter_context(tifffile.TiffFile(path))
        series, ome = tiff.series[0], read_ome(path, tiff.ome_metadata)
        page, sizes = series.keyframe, dict(zip(series.axes, series.shape, strict=True))
        stores = [stack.enter_context(series.aszarr(level=index)) for index in range(len(series.levels))]
        levels = [level_of(zarr.open_array(store, mode="r"), series.axes, {}) for store in stores]
        if page.extrasamples[:1] in ((1,), (2,)):  # alpha
            levels = [level._replace(read=lambda *at, read=level.read: read(*at)[..., :-1]) for level in levels]
            sizes["S"] -= 1
        microns = re.search(r"\|\s*MPP\s*=\s*([0-9.]+)", page.description) if tiff.is_svs else None
        depth = sizes.get("Z", 1)
        yield OpenImage(
            str(path),
            levels,
            depth,
            sizes.get("C", 1) * sizes.get("S", 1),
            page.tilewidth or 512,
            known_spacing([float(microns[1]) / 1000] * 2 + [0], 1) if microns else read_spacing(tiff, ome, depth > 1),
            channel_names_in(ome, sizes.get("C", 1)),
            has_stains="C" in sizes,
            lossy=is_lossy(page),
        )
