"""Regions that go on across seams. Tiles hand in stretches of outline, and Lv et al.'s chainer joins them.

A *fragment* is a region's share of one tile. Its row has its label, one of its pixels as `(x, y)`, its number of
pixels, and then each channel's sum, least value and largest value.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from kzoo.rings.chaining import chain
from kzoo.rings.pixel_measures import intensity_columns, values_in
from kzoo.rings.rasterising import pixel_runs
from kzoo.rings.rings import Rings
from kzoo.rings.tiles import real_runs, within_seams
from kzoo.slides.lines import as_text
from kzoo.slides.parts import read_part
from kzoo.slides.setup import Setup, Tile
from kzoo.slides.slide import Window

_DECIMALS = 6  # to which both tiles agree on where an outline crosses their seam


def cut_regions(
    rings: Rings, pixels: np.ndarray, core: Window, sides: tuple[int, int]
) -> tuple[np.ndarray, dict[str, Any], np.ndarray]:
    """Which of a tile's objects a seam cuts; their `points`, `stretches` and `fragments`; and the fragments' runs."""
    corner = np.array(core[1::-1])
    points = rings.points.clip(*_just_inside(rings.points)) + corner
    is_real = within_seams(points, corner, core.sides[::-1], sides[::-1])
    is_whole = np.logical_and.reduceat(is_real, rings.offsets[:-1])
    is_cut = np.bincount(rings.owners, ~is_whole) > 0
    lines, stretches = [], []
    for ring in np.flatnonzero(is_cut[rings.owners]):
        span = slice(*rings.offsets[ring : ring + 2])
        own = [points[span]] if is_whole[ring] else real_runs(points[span], is_real[span])
        lines += (own := [line for line in own if len(line) > 1])
        stretches += [(len(line), rings.labels[ring], is_whole[ring]) for line in own]

    runs = pixel_runs(rings)
    runs[:, 3] = np.minimum(runs[:, 3], core.sides[1])  # the last row and column are the neighbours' to count
    runs = runs[is_cut[runs[:, 0]] & (runs[:, 1] < core.sides[0]) & (runs[:, 2] < runs[:, 3])]
    owners, firsts, runs[:, 0] = np.unique(runs[:, 0], return_index=True, return_inverse=True)
    found: dict[str, Any] = {}
    if lines:
        found = {"points": np.concatenate(lines).round(_DECIMALS), "stretches": np.array(stretches, int)}
    if len(runs):
        counts, places = np.bincount(runs[:, 0], runs[:, 3] - runs[:, 2]), runs[firsts][:, [2, 1]] + corner
        found["fragments"] = np.column_stack(
            [rings.object_labels[owners], places, counts, *values_in(runs, counts, pixels)]
        )
    return is_cut, found, (runs + np.array([1, corner[1], corner[0], corner[0]])).astype(np.int32)


def _just_inside(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bounds that keep a point between two pixels clear of both, also after rounding."""
    whole = np.floor(points)
    room = np.where(points == whole, 0, 10.0 ** (1 - _DECIMALS))
    return whole + room, np.ceil(points) - room


def joined_regions(setup: Setup, tiles: Sequence[Tile]) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The joined regions as text; and for each tile, which of them each fragment is in, from 1, or 0 if none."""
    closed, pieces, fragments = [], defaultdict[int, list[np.ndarray]](list), []
    for tile in tiles:
        points, stretches, own = read_part(setup.folder / tile.name, "points", "stretches", "fragments")
        fragments.append(own)
        for line, (_, label, is_whole) in zip(np.split(points, stretches[:, 0].cumsum()), stretches, strict=False):
            closed += [(label, line)] if is_whole else []
            pieces[label] += [] if is_whole else [line]
    closed += [(label, joined.points) for label, lines in pieces.items() for joined in chain(lines)]
    if not closed:
        return {}, [np.zeros(len(own), int) for own in fragments]
    labels, lines = zip(*closed, strict=True)
    rings = Rings(np.concatenate(lines), np.cumsum([0, *map(len, lines)]), np.array(labels), setup.sides)
    rings = rings.drop_small(setup.options.get("min_area") or 0)
    table = np.concatenate([own for own in fragments if len(own)])
    numbers = _numbers_of(table, rings)
    by_tile = np.split(numbers, np.cumsum([len(own) for own in fragments[:-1]]))
    if not rings:
        return {}, by_tile
    columns = _totals(table[numbers > 0], numbers[numbers > 0])
    is_outside = ((rings.points < 0) | (rings.points > np.subtract(setup.sides[::-1], 1))).any(1)
    columns["touches_border"] = np.bincount(rings.owners, np.logical_or.reduceat(is_outside, rings.offsets[:-1])) > 0
    return as_text(setup, rings, columns), by_tile


def _numbers_of(fragments: np.ndarray, rings: Rings) -> np.ndarray:
    numbers = np.zeros(len(fragments), int)
    if rings:
        polygons = [shapely.Polygon(outer, holes) for outer, *holes in rings.objects()]
        regions, inside = shapely.STRtree(shapely.points(fragments[:, 1:3])).query(polygons, "intersects")
        numbers[inside] = regions + 1
    return numbers


def _totals(fragments: np.ndarray, numbers: np.ndarray) -> dict[str, np.ndarray]:
    fragments = fragments[order := np.argsort(numbers, kind="stable")]
    firsts = np.unique(numbers[order], return_index=True)[1]
    counts = np.add.reduceat(fragments[:, 3], firsts)
    parts = np.split(fragments[:, 4:], 3, axis=1)
    sums, least, most = (
        how.reduceat(part, firsts) for how, part in zip((np.add, np.minimum, np.maximum), parts, strict=True)
    )
    values = np.stack([sums / counts[:, None], least, most, sums], -1).reshape(len(counts), -1)
    return {"pixels": counts.astype(np.int64), **dict(zip(intensity_columns(sums.shape[1]), values.T, strict=True))}
