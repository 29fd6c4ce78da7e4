"""Does a folder run's jobs, here or on a cluster. Workers write drafts, and this process puts them in place."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from kzoo.batch.folder import OutputFolder
from kzoo.batch.outputs import ALWAYS, findings_of, writers_of
from kzoo.batch.planning import Job
from kzoo.batch.store import Store
from kzoo.core.errors import InputError, KzooError, naming_extra
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.core.spreading import spread
from kzoo.core.workers import Progress, overlapped
from kzoo.engine.opening import PortableModel
from kzoo.io import Source
from kzoo.records.identity import labels_digest
from kzoo.records.keeping import Draft, placing, write_drafts
from kzoo.records.ledger import Findings
from kzoo.slides.slide import is_slide

Outcome = bool | str  # True if the input was segmented, False if another run has done that meanwhile, or else why not
_FAILURES = (KzooError, OSError, MemoryError)


@dataclass(frozen=True)
class Work:
    """What is done to each input. `name` is the preset's, and `options` are for `Network.segment`."""

    model: PortableModel
    spec: ImageSpec
    name: str
    formats: Sequence[str]
    simplify: float
    options: Mapping[str, Any]


class _Drafted(NamedTuple):
    """One input's results, not yet in place. `about` is for `Store.add`."""

    drafts: Mapping[str, Draft]
    findings: Findings
    about: dict[str, Any]


def do_jobs(
    work: Work,
    jobs: Sequence[Job],
    store: Store,
    folder: OutputFolder,
    region: Any,
    client: Any,
    progress: Progress | None,
) -> list[Outcome]:
    """Each job's outcome. Files go side by side, and then slides one after another, each with all the workers."""
    is_tiled = work.spec.tiled if work.options.get("tiled") is None else work.options["tiled"]
    slides, files = list[Job](), list[Job]()
    for job in jobs:
        (slides if is_tiled and is_slide(job.source, region is not None) else files).append(job)
    if region is not None and (others := [job.source for job in files if not job.source.problem]):
        raise InputError(
            f"{others[0]}: --region is for slides that are stored in tiles, and a model that works in tiles"
        )
    out, count = folder.path.absolute(), len(store.plan.jobs)

    def here(job: Job) -> Outcome:
        return False if store.is_finished(job) else _place(store, job, _draft(work, out, count, job))

    def on_cluster() -> Iterator[Outcome]:
        sent = [(index, replace(job, source=_absolute(job.source))) for index, job in enumerate(files)]
        for index, stamp, content, drafted in spread(partial(_draft_far_away, work, out, count), sent, client):
            files[index].stamp, files[index].content = stamp, content
            yield _place(store, files[index], drafted)

    outcomes = []
    if files and client is None:
        work.model.network  # noqa: B018  a model that cannot start fails the run, not each input
    for outcome in on_cluster() if client else overlapped(here, files):
        outcomes.append(_told(outcome))
        if progress:
            progress(len(outcomes), len(files))
    return outcomes + [_told(_do_slide(work, job, store, folder, region, client, progress)) for job in slides]


def _draft(work: Work, out: Path, count: int, job: Job) -> _Drafted | str:
    try:
        job.identify()  # before the input is read, so that a change while it is segmented is noticed next time
        result = work.model.network.segment(job.source, **work.options).simplified(work.simplify)
        as_objects = result.task.numbers_objects
        outlined = labels_digest(result.objects.instances if as_objects else result.objects.mask, as_objects)
        about = {"classes": work.spec.classes, "task": work.spec.task, "outlined": outlined, "table": ""}
        findings = findings_of(result, count, work.name)
        return _Drafted(write_drafts(out / job.name, writers_of(result, work.formats)), findings, about)
    except _FAILURES as error:
        return _problem(job, error)


def _draft_far_away(work: Work, out: Path, count: int, sent: tuple[int, Job]) -> tuple[int, str, str, _Drafted | str]:
    index, job = sent
    drafted = _draft(work, out, count, job)
    return index, job.stamp, job.content, drafted


def _place(store: Store, job: Job, drafted: _Drafted | str) -> Outcome:
    if not isinstance(drafted, str):
        try:
            with placing(drafted.drafts):
                store.add(job, drafted.drafts, drafted.findings, **drafted.about)
            return True
        except _FAILURES as error:
            drafted = _problem(job, error)
    with suppress(OSError):  # a full disk has been reported already
        store.fail(job)
    return drafted


def _do_slide(
    work: Work, job: Job, store: Store, folder: OutputFolder, region: Any, client: Any, progress: Progress | None
) -> Outcome:
    try:
        with naming_extra("slides", f"{job.source}: a slide"):
            from kzoo.slides.run import SlideRun
        if set(work.formats) - {*ALWAYS, "geojson"}:
            raise InputError(f"{job.source}: a slide's outlines are GeoJSON alone. Leave out --format.")
        job.identify()
        key, run = (
            store.key_of(job),
            SlideRun(work.model, work.spec, {**work.options, "simplify": work.simplify}, region, client),
        )
        tiles = folder.own.absolute() / f"tiles-{key}"
        with FileLock(folder.own / f"tiles-{key}.lock"):  # another run may be at the same slide
            if store.is_finished(job):
                return False
            stem = folder.path / job.name
            drafts, findings, damage = run.segment(_absolute(job.source), tiles, stem, store.table_of(job), progress)
            # This row stands for a slide without objects, and otherwise holds what all of its rows share.
            totals = findings["totals"]
            row = {name: totals[name] for name in ("unit", "confidence", "unfamiliar")}
            findings["rows"] = [row | {"object": 0, "area": 0, "preset": work.name}]
            about = {"classes": work.spec.classes, "task": work.spec.task, "outlined": "", "table": key}
            outcome = _place(store, job, _Drafted(drafts, findings, about | {"is_whole": not damage}))
            if outcome is True and not damage:
                shutil.rmtree(tiles)
            return (outcome is True and damage) or outcome
    except _FAILURES as error:
        return _place(store, job, _problem(job, error))


def _problem(job: Job, error: Exception) -> str:
    if isinstance(error, KzooError):
        return str(error)
    return f"{job.source}: {getattr(error, 'strerror', None) or 'not enough memory'}"


def _told(outcome: Outcome) -> Outcome:
    if isinstance(outcome, str):
        log.error("%s", outcome)
    return outcome


def _absolute(source: Source) -> Source:
    """A worker has a working folder of its own."""
    parts = {name: _absolute(part) for name, part in source.parts.items()}
    return replace(source, files=tuple(file.absolute() for file in source.files), parts=parts)
