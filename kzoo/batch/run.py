"""Segments many files into a folder: what `kzoo segment` does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from kzoo import __version__
from kzoo.batch.corrections import Corrections
from kzoo.batch.folder import OutputFolder
from kzoo.batch.jobs import Work, do_jobs
from kzoo.batch.outputs import ALWAYS
from kzoo.batch.store import Store
from kzoo.batch.summaries import MEASUREMENTS, PASSED_OVER, REPORT, write_summaries
from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, listing
from kzoo.core.messages import log
from kzoo.core.workers import Progress
from kzoo.engine.opening import EngineName, PortableModel, open_model
from kzoo.inference.familiarity import unfamiliar_warning
from kzoo.io.reading import check_channel_names
from kzoo.io.scan import as_spacing
from kzoo.io.sources import TAKEN_FOR_MASK, PassedOver, describe_passed_over, search
from kzoo.objects.measuring import unit_of
from kzoo.records.identity import fingerprint
from kzoo.records.keeping import Kept
from kzoo.report.page import Heading, shown_options
from kzoo.slides.region import read_region
from kzoo.writing import FORMATS


@dataclass
class Summary:
    """How a run went.

    Attributes:
        report: The page to open.
        segmented: How many inputs got new results.
        skipped: How many had them already.
        failed: A message for each input that was not finished.
        passed_over: The files that are not inputs, and why.
        kept: The edited or unknown files that stayed as they were.
        unfamiliar: The folder's inputs that are unlike what the model was trained on.
        corrected: The inputs whose rows in the tables are those of an edited mask or edited outlines.
    """

    report: Path
    segmented: int = 0
    skipped: int = 0
    failed: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=dict)
    kept: list[Kept] = field(default_factory=list)
    unfamiliar: list[str] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)


def segment_files(
    inputs: Sequence[AnyPath],
    preset: AnyPath,
    out: AnyPath,
    *,
    formats: Sequence[str] = ("geojson",),
    simplify: float = 0,
    shard: tuple[int, int] = (1, 1),
    include_masks: bool = False,
    engine: EngineName = "auto",
    region: AnyPath | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Writes a mask, an overlay and outlines for each input, then one table and one report for the folder.

    Inputs that are finished and unchanged are skipped. One that fails is named, and the rest go on. A file that
    was edited, or was not made from the same input, is never replaced.

    Args:
        inputs: Files and folders.
        preset: A name, a folder, a Hub address or a `.keras` file.
        out: The folder to write. It mirrors the inputs' structure.
        formats: Which outlines to write, from `kzoo.writing.FORMATS`.
        simplify: A tolerance in pixels for fewer points.
        shard: `(i, n)` to do only the i-th of n shares, counted from 1.
        include_masks: Also segment the files that are taken for masks.
        engine: What runs the network.
        region: For slides, a GeoJSON file of the parts to do.
        client: A `dask.distributed.Client` whose workers do the files, or a slide's tiles. They must see the
            inputs, the preset and `out` under the same paths.
        progress: Called with the inputs done and their total, or with a slide's tiles.
        options: For `Network.segment`.

    Example:
        >>> kzoo.segment_files(["test_scans/"], "my_model", "results/").segmented
        2
    """
    paths, opened = [Path(path) for path in inputs], open_model(preset, engine)
    _check(formats, shard, simplify, options.get("spacing"))
    if options.get("channels"):
        check_channel_names(opened.spec, options["channels"])
    unit_of(None, options.get("unit") or "px")  # refused once, rather than for each input
    area = None if region is None else read_region(Path(region))
    found = search(paths, options.get("channels"), "none" if include_masks else "by content")
    passed_over = _explain(found.passed_over)
    if not found.sources:
        raise InputError(f"No images in {listing(inputs)}. {passed_over}".strip())
    folder = OutputFolder(Path(out), "segment")
    folder.claim(paths, (MEASUREMENTS, REPORT))
    log.info("%s: %s", preset, opened.spec.summary())

    formats = sorted({*ALWAYS, *formats})
    chosen = sorted((options | {"region": area.wkb} if area else options).items())
    settings = fingerprint([__version__, opened.identity or uuid4().hex, formats, simplify, chosen])
    store = Store(folder, found.sources, paths, settings)
    jobs = store.plan.jobs[shard[0] - 1 :: shard[1]]
    corrections = Corrections(store, folder.path, jobs)
    waiting = [job for job in jobs if not store.is_finished(job)]
    outcomes: list[bool | str] = []
    if waiting:
        work = Work(PortableModel(preset, engine, opened), opened.spec, opened.name, formats, simplify, options)
        outcomes = do_jobs(work, waiting, store, folder, area, client, progress)
    elif progress:
        progress(len(jobs), len(jobs))
    store.settle()
    corrected = corrections.follow(opened.spec, opened.name, options)

    failed, segmented = [outcome for outcome in outcomes if isinstance(outcome, str)], outcomes.count(True)
    facts = {
        "Preset": f"{opened.name}, which expects {opened.spec.expects}",
        "Input": listing(paths),
        "Options": shown_options(options | {"simplify": simplify, "region": region}),
    }
    written, unfamiliar = write_summaries(folder, Heading("Segmentation", facts, {"Failed": failed}), found.passed_over)
    if unfamiliar:
        log.warning("%s", unfamiliar_warning(unfamiliar, opened.spec))
    if passed_over:
        log.warning("%s\nAll are listed in %s", passed_over, written[PASSED_OVER])
    skipped = len(jobs) - segmented - len(failed)
    return Summary(written[REPORT], segmented, skipped, failed, found.passed_over, store.kept, unfamiliar, corrected)


def _explain(passed_over: PassedOver) -> str:
    has_masks = any(reason.startswith(TAKEN_FOR_MASK) for reason in passed_over.values())
    advice = "\nTo segment files that are taken for masks, add --include-masks." if has_masks else ""
    return describe_passed_over(passed_over) + advice if passed_over else ""


def _check(formats: Sequence[str], shard: tuple[int, int], simplify: float, spacing: Any) -> None:
    if unknown := [name for name in formats if name not in (*FORMATS, *ALWAYS)]:
        raise InputError(f"Unknown format {listing(unknown)}. Choose from {listing(FORMATS, 20)}.")
    if not 1 <= shard[0] <= shard[1]:
        raise InputError(f"A shard is I/N with I from 1 to N. Received: {shard[0]}/{shard[1]}")
    if not 0 <= simplify < float("inf"):
        raise InputError(f"`simplify` must be finite and at least 0. Received: {simplify}")
    if spacing is not None:
        as_spacing(spacing)
