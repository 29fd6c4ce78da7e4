"""The work for one tile. It is the same in a thread and on a cluster."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from kzoo.core.resizing import resize
from kzoo.inference import Segmentation
from kzoo.inference.prediction import flat_shade
from kzoo.io import Scan
from kzoo.io.instruments.image import OpenImage
from kzoo.io.reading import with_channels
from kzoo.report.overlay import as_rgb
from kzoo.rings.pixel_measures import measure_pixels
from kzoo.rings.rasterising import pixel_runs
from kzoo.rings.rings import Rings
from kzoo.slides.joining import cut_regions
from kzoo.slides.lines import as_text, unit_and_steps
from kzoo.slides.parts import write_part
from kzoo.slides.setup import Setup, Tile
from kzoo.slides.slide import Window, open_slide, read_window
from kzoo.tasks import task_of

_MOST_SHRINK = 8  # of a level on which a lone object must still show, against the network's input


def segment_tile(setup: Setup, tile: Tile) -> None:
    """Writes the tile's part."""
    write_part(setup.folder / tile.name, **_findings(setup, tile))


def scan_of(setup: Setup, image: OpenImage, pixels: np.ndarray) -> Scan:
    """A window's pixels as the model takes them, with the level's spacing."""
    spacing = setup.spacing and tuple(np.multiply(setup.spacing[:2], setup.shrink).tolist())
    return with_channels(replace(image.scan(pixels[None]), spacing=spacing), setup.spec, setup.options.get("channels"))


def _findings(setup: Setup, tile: Tile) -> dict[str, Any]:
    counts_objects = task_of(setup.spec).numbers_objects
    corners = setup.in_full(np.array(tile.window).reshape(2, 2)[:, ::-1] - 0.5)
    is_wanted = setup.region is None or setup.region.intersects(shapely.box(*corners.ravel()))
    with open_slide(setup.source) as image:
        if (glimpse := _glimpse(setup, image, tile.window)) is not None:
            if not is_wanted or (counts_objects and flat_shade(glimpse, blur=1)):
                return {"picture": _thumbnail(setup, tile, glimpse)}
        elif not is_wanted:
            return {}
        pixels, damaged = read_window(image.levels[setup.survey.level], tile.window, image.block or 512)
        found: dict[str, Any] = {"damaged": np.reshape(damaged, (-1, 4)).astype(int)}
        if pixels is None:
            return found
        scan = scan_of(setup, image, pixels)

    network = setup.model.network
    prediction = replace(network.prediction(setup.options.get("tiled")), skips_blanks=True)
    result = network.segment_scan(scan, setup.survey.intensity, prediction, setup.survey.zoom)
    found["picture"] = _thumbnail(setup, tile, setup.survey.intensity.apply(scan.pixels[0, ::2, ::2]))
    if any(map(len, prediction.features)) and result.novelty is not None:
        found["novelty"] = result.novelty
    return found | {"agreement": result.agreement} | (_objects if counts_objects else _regions)(setup, tile, result)


def _glimpse(setup: Setup, image: OpenImage, window: Window) -> np.ndarray | None:
    """The window as uint8 on a small level of the pyramid, if there is one that can be read."""
    widths = [level.width for level in image.levels]
    index = sum(setup.sides[1] * setup.survey.zoom / width <= _MOST_SHRINK * 1.02 for width in widths) - 1
    if index <= setup.survey.level:
        return None
    level = image.levels[index]
    pixels, damaged = read_window(level, window.on_grid(setup.sides, level[:2]), image.block or 512)
    return None if pixels is None or damaged else setup.survey.intensity.apply(scan_of(setup, image, pixels).pixels[0])


def _thumbnail(setup: Setup, tile: Tile, picture: np.ndarray) -> np.ndarray:
    """The core at the overview's scale, from the window at any."""
    core = tile.core.within(tile.window).on_grid(tile.window.sides, picture.shape[:2])
    return as_rgb(resize(picture[core.slices], *tile.core.on_grid(setup.sides, setup.overview_sides).sides))


def _objects(setup: Setup, tile: Tile, result: Segmentation) -> dict[str, Any]:
    """The objects whose boxes have their middles in the core. Both neighbours see those near a seam alike."""
    objects = result.objects.cleaned(False, setup.options.get("min_area") or 0, bool(setup.options.get("fill_holes")))
    rings, corner = objects.exact_rings[0], np.array(tile.window[1::-1])
    if not rings:
        return {}
    low, high = (end.reduceat(rings.points, rings.offsets[:-1])[~rings.is_hole] for end in (np.minimum, np.maximum))
    middles = (np.ceil(low) + np.floor(high)) / 2 + corner  # of the pixels, so that rounding cannot tip it
    is_own = ((middles >= tile.core[1::-1]) & (middles < tile.core[:1:-1])).all(1)
    if setup.region is not None:
        is_own &= shapely.intersects_xy(setup.region, *setup.in_full(middles).T)
    scores = (
        {}
        if objects.scores is None
        else {"score": objects.scores[objects.numbers[0][is_own] - 1].astype(float).round(4)}
    )
    return _finished(setup, rings.select(is_own[rings.owners]), result.scan.every_channel[0], corner, scores)


def _regions(setup: Setup, tile: Tile, result: Segmentation) -> dict[str, Any]:
    """The core with the row and the column after it, so that a ring leaves one tile where it enters the next."""
    core = Window(*tile.core[:2], *np.minimum(np.add(tile.core[2:], 1), setup.sides).tolist())
    inner, corner = core.within(tile.window).slices, np.array(core[1::-1])
    logits = result.outputs["logits"][0][inner].copy()
    if setup.region is not None:
        x, y = (
            (np.arange(*ends) + 0.5) * shrink
            for ends, shrink in zip((core[1::2], core[::2]), setup.shrink, strict=True)
        )
        is_outside = ~shapely.intersects_xy(setup.region, x[None], y[:, None])
        logits[is_outside] = np.where(np.arange(logits.shape[-1]) == (0 if logits.shape[-1] > 1 else -1), 20, -20)
    rings = result.task.decode({"logits": logits[None]}, setup.spec.classes).exact_rings[0]
    if not rings:
        return {}
    pixels = result.scan.every_channel[0][inner]
    is_cut, of_cut, cut_runs = cut_regions(rings, pixels, tile.core, setup.sides)
    whole = rings.select(~is_cut[rings.owners])
    found = _finished(
        setup, whole.drop_small(setup.options.get("min_area") or 0) if whole else whole, pixels, corner, {}
    )
    cut_runs[:, 0] += len(found.get("areas", ()))
    return found | of_cut | {"runs": np.concatenate([found.get("runs", cut_runs[:0]), cut_runs])}


def _finished(setup: Setup, rings: Rings, pixels: np.ndarray, corner: np.ndarray, columns: Any) -> dict[str, Any]:
    """The text and the runs of whole objects, whose rings count from `corner`."""
    if not rings:
        return {}
    runs = (pixel_runs(rings) + np.array([1, corner[1], corner[0], corner[0]])).astype(np.int32)
    numbers, rows, starts, stops = runs.T
    at_border = (rows == 0) | (rows == setup.sides[0] - 1) | (starts == 0) | (stops == setup.sides[1])
    columns = columns | measure_pixels(rings, pixels, tuple(unit_and_steps(setup)[2]))
    columns["touches_border"] = np.bincount(numbers - 1, at_border) > 0
    return as_text(setup, rings.moved(rings.points + corner), columns) | {"runs": runs}
