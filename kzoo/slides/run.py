"""One slide from its file to its outputs: survey it, do its tiles, number its objects, and write them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kzoo.core.atomic import replacing
from kzoo.core.errors import InputError, listing
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.core.spreading import spread
from kzoo.core.workers import Progress
from kzoo.engine.opening import PortableModel
from kzoo.inference.confidence import Agreement, expected_dice
from kzoo.inference.familiarity import is_unfamiliar, joint_novelty
from kzoo.io import Source
from kzoo.io.pictures import write_picture
from kzoo.io.scan import as_spacing
from kzoo.records.keeping import Draft, Writer, write_drafts
from kzoo.records.ledger import Findings
from kzoo.slides.joining import joined_regions
from kzoo.slides.labels import Numbered, write_labels
from kzoo.slides.lines import unit_and_steps
from kzoo.slides.parts import is_finished, read_part, write_part
from kzoo.slides.setup import Setup, Tile
from kzoo.slides.slide import open_slide
from kzoo.slides.survey import survey
from kzoo.slides.tile import segment_tile
from kzoo.slides.views import Overview

_THREADS = 2  # each holds up to 600 MB. The network uses every core whatever their number
_JOINED = "joined.npz"


class Finished(NamedTuple):
    """A slide's outputs by their endings, its findings, and what is said of any damaged tiles."""

    drafts: dict[str, Draft]
    findings: Findings
    damage: str | None


@dataclass(frozen=True)
class SlideRun:
    """What a run's slides share. `options` are those of `segment`, and `simplify`."""

    model: PortableModel
    spec: ImageSpec
    options: Mapping[str, Any]
    region: Any = None
    client: Any = None

    def segment(self, source: Source, folder: Path, stem: Path, table: Path, progress: Progress | None) -> Finished:
        """Goes on from the tiles in `folder`. The drafts lie beside `stem`, and the table's rows go to `table`."""
        setup = self._setup(source, folder)
        tiles, folder = setup.tiles(), setup.folder
        waiting = [tile for tile in tiles if not is_finished(folder / tile.name)]
        if len(waiting) < len(tiles):
            log.info("%s: resuming, with %d of %d tiles done.", source, len(tiles) - len(waiting), len(tiles))
        for done, _ in enumerate(spread(partial(segment_tile, setup), waiting, self.client, _THREADS), 1):
            if progress:
                progress(done, len(waiting))

        joined, fragments = joined_regions(setup, tiles)
        write_part(folder / _JOINED, **joined)
        parts = [folder / name for name in (*(tile.name for tile in tiles), _JOINED)]
        counts = [len(read_part(part, "areas")[0]) for part in parts]
        starts = np.cumsum([0, *counts]).tolist()
        numbered = [
            Numbered(tile, before, count, np.where(own > 0, own + starts[-2], 0))
            for tile, before, count, own in zip(tiles, starts, counts, fragments, strict=False)
        ]
        overview, views = Overview(setup, tiles, joined.get("centres", np.zeros((0, 2)))), []

        def write_labels_and_views(path: Path) -> None:
            write_labels(path.absolute(), setup, numbered, self.client, _THREADS)
            views.extend(overview.views(path))

        _write_rows(table, parts)
        writers: dict[str, Writer] = {
            ".geojson": partial(_write_outlines, parts),
            "_labels.ome.zarr": write_labels_and_views,
            "_overlay.jpg": lambda path: write_picture(path, overview.with_density()),
        }
        drafts = write_drafts(stem, writers)
        findings = {"channels": setup.channels, "totals": _totals(setup, parts), "views": views}
        return Finished(drafts, findings, _damage(setup, tiles))

    def _setup(self, source: Source, folder: Path) -> Setup:
        if self.options.get("largest") or (self.options.get("fill_holes") and self.spec.task == "regions"):
            raise InputError(
                f"{source}: a slide is done in tiles, so leave out --largest, and --fill-holes for regions"
            )
        with open_slide(source) as image:
            height, width, _ = image.levels[0]
            left, top, right, bottom = (0, 0, 1, 1) if self.region is None else self.region.bounds
            if left >= width or top >= height or min(right, bottom) <= 0:
                raise InputError(f"{source}: the region lies outside its {width:,} x {height:,} pixels")
            found = survey(image, self.model.network, self.options, self.region)
            sides, given = image.levels[found.level][:2], self.options.get("spacing")
            spacing = image.spacing if given is None else as_spacing(given)
            place = found, sides, (width / sides[1], height / sides[0]), spacing, image.channels
        # A resumed run may survey a little differently, on another processor. It must not mix the two.
        tiles = folder / f"{found.level}-{found.zoom:.4f}"
        return Setup(source, self.model, self.spec, self.options, self.region, tiles, *place)


def _numbered_lines(parts: list[Path], name: str) -> Iterator[Iterator[tuple[int, bytes]]]:
    """For each part that has objects, their lines with their numbers in the slide."""
    before = 0
    for part in parts:
        if text := read_part(part, name)[0]:
            yield enumerate(lines := text.split(b"\n"), before + 1)
            before += len(lines)


def _write_outlines(parts: list[Path], path: Path) -> None:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, lines in enumerate(_numbered_lines(parts, "outlines")):
            file.write(b",\n" * bool(index) + b",\n".join(b"%s%d}}" % (line, number) for number, line in lines))
        file.write(b"]}")


def _write_rows(path: Path, parts: list[Path]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        for lines in _numbered_lines(parts, "rows"):
            file.writelines(b"0,%d,%s\n" % numbered for numbered in lines)


def _totals(setup: Setup, parts: list[Path]) -> dict[str, Any]:
    areas, longest, agreements, novelties = zip(
        *(read_part(part, "areas", "longest", "agreement", "novelty") for part in parts), strict=True
    )
    sizes, seen = np.concatenate(areas), [float(one) for one in novelties if np.isfinite(one)]
    novelty = joint_novelty(seen) if seen else None
    return {
        "confidence": round(expected_dice([Agreement(*one) for one in agreements], novelty, False), 4),
        "unfamiliar": is_unfamiliar(novelty),
        "objects": len(sizes),
        "unit": unit_and_steps(setup)[0],
        "area": float(sizes.sum()),
        "median_area": float(np.median(sizes)) if len(sizes) else None,
        "feret_max": float(max(longest)),
    }


def _damage(setup: Setup, tiles: list[Tile]) -> str | None:
    blocks = np.concatenate([read_part(setup.folder / tile.name, "damaged")[0] for tile in tiles])
    if not len(blocks):
        return None
    corners = dict.fromkeys(f"(x={x:.0f}, y={y:.0f})" for x, y in blocks[:, 1::-1] * setup.shrink)
    return f"{setup.source}: the tiles at {listing(corners)} are damaged, and were left out. The rest is done."
