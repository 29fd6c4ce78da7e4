"""Matches a run's inputs with the results that the folder already holds."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from kzoo.batch.naming import other_names, output_names
from kzoo.io import Source
from kzoo.io.sources import folded
from kzoo.records.identity import Origin, content_of, stamp_of
from kzoo.records.ledger import Record


@dataclass
class Job:
    """One input, the name of its results, and the record of that name as the run found it."""

    source: Source
    origin: Origin
    name: str
    before: Record | None = None
    stamp: str = ""
    content: str = ""

    def identify(self) -> None:
        """Fills in the stamp and the content. The files are read only if they have been touched since the last run."""
        if not self.content:
            self.stamp, before = stamp_of(self.source), self.before
            is_untouched = before and (before.origin, before.stamp) == (self.origin, self.stamp)
            self.content = before.content if before and is_untouched else content_of(self.source)

    def made(self, record: Record) -> bool:
        """Whether a record's results came from this very input, wherever it lay then."""
        if not record.content:  # kzoo 0.1 noted only the first file, with links followed
            return record.origin.paths == (os.path.realpath(self.source.files[0]),)
        with suppress(OSError):  # reading the input will say what is wrong with it
            self.identify()
        return record.content == self.content


class Plan:
    """A job for each input. An input keeps its name from run to run, and never takes that of another's results.

    Attributes:
        jobs: In the order of the sources, for every shard alike.
        gone: The records whose inputs are no longer in the folders that were searched.
    """

    def __init__(self, sources: Sequence[Source], inputs: Sequence[Path], records: Sequence[Record]) -> None:
        by_origin: dict[Origin, Source] = {}
        for source in sources:
            by_origin.setdefault(Origin.of(source), source)
        self._origins = set(by_origin)
        self._files = {os.path.abspath(file) for source in sources for file in source.files}  # noqa: PTH100
        folders = [path for path in inputs if path.is_dir()]
        self._folders = {Path(spell(path)) for path in folders for spell in (os.path.abspath, os.path.realpath)}
        names = output_names(list(by_origin.values()))
        self.jobs = [
            Job(source, origin, str(name)) for (origin, source), name in zip(by_origin.items(), names, strict=True)
        ]
        self._name(records)
        named = {job.before.name for job in self.jobs if job.before}
        # kzoo 0.1 could give one input results under two names.
        self.gone = [
            record
            for record in records
            if record.name not in named and (record.origin in self._origins or self._has_left(record))
        ]

    def _name(self, records: Sequence[Record]) -> None:
        holders = {folded(record.name): record for record in records}
        in_use_last = sorted(records, key=lambda record: (not record.is_gone, record.name))
        own = {record.origin: record for record in in_use_last if not record.is_set_aside}
        taken = {folded(own[job.origin].name) for job in self.jobs if job.origin in own}
        wished = {folded(job.name) for job in self.jobs if job.origin not in own}
        for job in self.jobs:
            if job.origin in own:
                job.name, job.before = own[job.origin].name, own[job.origin]
                continue
            holder = holders.get(folded(job.name))
            others = other_names(job.source, holder.origin.paths[0] if holder else "")
            for name in chain([job.name], (name for name in others if folded(name) not in wished)):
                holder = holders.get(folded(name))
                if folded(name) not in taken and (holder is None or self.may_take(job, holder)):
                    break
            job.name, job.before = holder.name if holder and job.made(holder) else name, holder
            taken.add(folded(name))

    def may_take(self, job: Job, holder: Record) -> bool:
        """Whether a job may use a record's name: the results are its own, or those of an input that it succeeds."""
        if holder.origin == job.origin or job.made(holder):
            return True
        # Without a hash, a moved input cannot be told from a new one, and must not be counted twice.
        is_lost = not holder.content and not holder.origin.exists()
        is_regrouped = holder.origin not in self._origins and not set(holder.origin.paths).isdisjoint(job.origin.paths)
        return is_lost or is_regrouped or self._has_left(holder)

    def _has_left(self, record: Record) -> bool:
        """Whether its input was in a searched folder, and is now missing or is part of another input."""
        origin = record.origin
        if origin in self._origins or self._folders.isdisjoint(Path(origin.paths[0]).parents):
            return False
        return not origin.exists() or not self._files.isdisjoint(origin.paths)
