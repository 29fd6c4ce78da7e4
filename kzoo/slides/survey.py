"""Fixes a slide's intensity, its zoom and the level that it is read at, from its busiest parts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kzoo.core.errors import InputError
from kzoo.inference import Network
from kzoo.inference.tiling import snapped
from kzoo.io import Intensity, Scan
from kzoo.io.instruments.image import OpenImage
from kzoo.io.reading import with_channels
from kzoo.slides.slide import Window, read_window
from kzoo.tasks import task_of

_WHOLE_PIXELS = 2**24  # a slide or a level of up to so many is looked at whole
_PROBE, _PROBES_A_SIDE = 128, 20
_SAMPLE, _SAMPLES = 1152, 5
_LEAST_ZOOM = 1 / 8  # a window must hold a tile or two at the level's resolution


class Survey(NamedTuple):
    """What holds for the whole slide. `zoom` is that of the `level`."""

    intensity: Intensity
    level: int
    zoom: float


def survey(image: OpenImage, network: Network, options: Any, region: Any) -> Survey:
    """`options` are those of `segment`, and `region` is a shapely geometry or None."""
    spec, full = network.spec, image.levels[0]
    read = (read_window(full, window, image.block or _PROBE)[0] for window in _sample_windows(image, region))
    samples = [pixels for pixels in read if pixels is not None]
    if not samples:
        raise InputError(f"{image.name}: cannot be read: its tiles are damaged")
    scan = with_channels(image.scan(np.stack(samples)), spec, options.get("channels"))
    # A constant area in a sample need not be a background in the rest of the slide.
    intensity = replace(Intensity.of(scan, spec), repaints=())
    prediction, diameter = network.prediction(options.get("tiled")), options.get("diameter")
    zooms = [prediction.zoom_for(Scan(plane[None]), intensity, diameter) for plane in scan.pixels]
    zoom = float(np.median(zooms))
    level = max(index for index, one in enumerate(image.levels) if not index or zoom * full.width / one.width < 1.02)
    zoom = max(zoom * full.width / image.levels[level].width, _LEAST_ZOOM)
    return Survey(intensity, level, snapped(zoom, spec.size, task_of(spec).tile_overlap(spec.size)))


def _sample_windows(image: OpenImage, region: Any) -> list[Window]:
    """Windows of one size that show most, and that lie apart."""
    height, width, _ = image.levels[0]
    if height * width <= _WHOLE_PIXELS and region is None:
        return [Window(0, 0, height, width)]
    places, details = _details(image, region)
    if region is not None:
        import shapely

        details = details + details.max() * shapely.intersects_xy(region, *places.T[::-1])
    sides, windows = np.minimum(_SAMPLE, (height, width)), list[Window]()
    busy = np.flatnonzero(details >= details.max() * (0.3 if region is None else 0.6))
    # Not the busiest alone, which are often ink or a fold.
    for place in places[np.random.default_rng(0).permutation(busy)]:
        corner = np.clip(place - sides // 2, 0, (height, width) - sides).astype(int)
        window = Window(*corner.tolist(), *(corner + sides).tolist())
        if not any(window.shared_with(other) for other in windows):
            windows.append(window)
        if len(windows) == _SAMPLES:
            break
    return windows


def _details(image: OpenImage, region: Any) -> tuple[np.ndarray, np.ndarray]:
    """Places as rows and columns, and how much the image varies round each: on a small level, or else at probes."""
    full, small, block = image.levels[0], image.levels[-1], image.block or _PROBE
    if region is None and small.height * small.width <= _WHOLE_PIXELS and len(image.levels) > 1:
        whole = Window(0, 0, small.height, small.width)
        if (pixels := read_window(small, whole, block)[0]) is not None:
            cells = whole.blocks(max(max(whole.sides) // 64, 4))
            middles = np.array([np.add(cell[:2], cell[2:]) / 2 for cell in cells]) * full.width / small.width
            return middles, np.array([_variation(pixels[cell.slices]) for cell in cells])
    left, top, right, bottom = (0, 0, full.width, full.height) if region is None else region.bounds
    rows, columns = (np.linspace(*ends, 2 * _PROBES_A_SIDE + 1)[1::2] for ends in ((top, bottom), (left, right)))
    places = np.stack(np.meshgrid(rows, columns), -1).reshape(-1, 2).clip(0, np.subtract(full[:2], 1)).astype(int)
    probes = (Window(*place, *np.minimum(place + _PROBE, full[:2])) for place in places)
    read = (read_window(full, Window(*map(int, probe)), block)[0] for probe in probes)
    return places + _PROBE // 2, np.array([0.0 if pixels is None else _variation(pixels) for pixels in read])


def _variation(pixels: np.ndarray) -> float:
    """The mean step between neighbours, to which a tissue's one edge adds little."""
    return float(np.abs(np.diff(pixels.astype(np.float32), axis=1)).mean()) if pixels.shape[1] > 1 else 0.0
