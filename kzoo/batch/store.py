"""Each input's results in the output folder: adding them, and making way for them."""

import os
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from kzoo.batch.folder import OutputFolder
from kzoo.batch.naming import other_names
from kzoo.batch.planning import Job, Plan
from kzoo.core.errors import listing
from kzoo.core.messages import log
from kzoo.io import Source
from kzoo.records.identity import fingerprint
from kzoo.records.keeping import Draft, Kept, place
from kzoo.records.ledger import EARLIER, Findings, Ledger, Record, files_of


class Store:
    """The results in an output folder, as one run changes them. Each change is made under the folder's lock.

    Attributes:
        plan: The run's jobs.
        kept: The files that were in the way of new results, and stayed.
        is_first_run: Whether the folder held no results.
    """

    def __init__(self, folder: OutputFolder, sources: Sequence[Source], inputs: Sequence[Path], settings: str) -> None:
        self._folder, self._out, self._ledger, self._settings = folder, folder.path, Ledger(folder.own), settings
        self._inputs = {os.path.realpath(file) for source in sources for file in source.files}
        self._arrivals: dict[str, Record] = {}  # by content, the inputs that are new under their names
        self.kept: list[Kept] = []
        with folder.locked():
            records = self._ledger.open()
        self.is_first_run = not records
        self.plan = Plan(sources, inputs, records)

    def key_of(self, job: Job) -> str:
        """Stands for an identified job's content and this run's settings."""
        return fingerprint([job.content, self._settings])

    def table_of(self, job: Job) -> Path:
        """Where a slide's rows go."""
        return self._ledger.table_of(self.key_of(job))

    def is_finished(self, job: Job) -> bool:
        """Whether a job's results are there and current. If so, notes where its input now is."""
        record = self._ledger.read(job.name)
        if not record or record.settings != self._settings or not job.made(record):
            return False
        if not (self._ledger.has_findings(record) and all((self._out / file).exists() for file in record.outputs)):
            return False
        self._update(record, self._moved_to(job, record))
        return True

    def add(
        self, job: Job, drafts: Mapping[str, Draft], findings: Findings, is_whole: bool = True, **about: Any
    ) -> None:
        """Puts a job's drafts in place, by their endings. `about` is for its record. One not whole is tried again."""
        with self._folder.locked():
            before = self._make_way(job)
            blank = Record(name=job.name, input="", origin=job.origin)
            record = self._moved_to(job, before or blank).but(**about, correction="")
            digest = self._ledger.write_findings(record.name, findings)
            finished = record.but(findings=digest, settings=self._settings * is_whole)
            # If the run is killed, old files could pass for the new ones. Missing files cannot.
            pending = finished.but(settings="") if before else finished
            outputs, kept = place(
                self._out,
                {record.name + ending: draft for ending, draft in drafts.items()},
                record.outputs,
                lambda outputs: self._ledger.write(pending.but(outputs=outputs)),
                self._inputs,
            )
            if before:
                self._ledger.write(finished.but(outputs=outputs))
                self._ledger.drop_table(before.table)
            else:
                self._arrivals[record.content] = record
            self._tell(kept)

    def correct(self, record: Record, findings: Findings, correction: str) -> None:
        """Replaces a result's findings by those of its edited files."""
        with self._folder.locked():
            if self._ledger.read(record.name) == record:
                digest = self._ledger.write_findings(record.name, findings)
                self._ledger.write(record.but(findings=digest, correction=correction))

    def forget_correction(self, record: Record) -> None:
        """Has an input segmented again, because the edit that its findings were taken from is gone."""
        self._update(record, record.but(settings=""))

    def fail(self, job: Job) -> None:
        """Takes earlier results out of the table if the input that failed is no longer the one that gave them."""
        if (before := job.before) and not job.made(before):
            self._update(before, before.but(is_gone=True))

    def settle(self) -> None:
        """Takes inputs that were renamed, or are gone, out of the table."""
        if self.is_first_run or not (self.plan.gone or self._arrivals):
            return
        gone, left = {(record.name, record.origin) for record in self.plan.gone}, []
        with self._folder.locked():
            for record in self._ledger.records():
                successor = self._arrivals.get(record.content)
                if successor and (record.is_gone or not record.origin.exists()) and successor.origin.exists():
                    self._drop(record, successor)
                elif (record.name, record.origin) in gone and not record.is_gone:
                    self._ledger.write(record.but(is_gone=True))
                    left.append(record.name)
        if left:
            message = "The inputs of %s are gone. Their results stay, and their rows move to the table in %s."
            log.warning(message, listing(left), self._out / EARLIER)

    def _drop(self, record: Record, successor: Record) -> None:
        """Deletes the unedited results of an input that has new ones under another name."""
        _, kept = place(self._out, {}, record.outputs, lambda _: None, self._inputs)
        self._ledger.remove(record)
        log.info("%s was made from the same bytes as %s, which takes its place.", record.name, successor.name)
        self._tell(kept)

    def _moved_to(self, job: Job, record: Record) -> Record:
        shown = next(iter(job.source.parts.values()), job.source)
        place = {"origin": job.origin, "input": str(shown), "files": files_of(job.source, self._out)}
        return record.but(**place, stamp=job.stamp, content=job.content, is_gone=False)

    def _update(self, old: Record, new: Record) -> None:
        if new != old:
            with self._folder.locked():
                if self._ledger.read(old.name) == old:  # or else another run has just written a newer one
                    self._ledger.write(new)

    def _make_way(self, job: Job) -> Record | None:
        """Frees the job's name of another input's results, and returns the record of its own, if there is one."""
        holder = self._ledger.read(job.name)
        if holder and not self.plan.may_take(job, holder):  # another run has taken the name meanwhile
            for name in other_names(job.source, holder.origin.paths[0]):
                job.name, holder = name, self._ledger.read(name)
                if not holder or self.plan.may_take(job, holder):
                    break
        if holder and not job.made(holder):
            self._set_aside(holder, job)
            return None
        if not holder and job.name != str(job.source.name):
            log.info("The results of %s are named %s, because %s is taken.", job.source, job.name, job.source.name)
        return holder

    def _set_aside(self, record: Record, job: Job) -> None:
        """Moves a record's files, edited or not, to `earlier/N/`: in place they would pass for the job's."""
        paths = {file: self._out / file for file in record.outputs}
        files = [file for file, path in paths.items() if path.exists() and os.path.realpath(path) not in self._inputs]
        for number in count(1):
            prefix = f"{EARLIER}/{number}/"
            is_used = any(os.path.lexists(self._out / (prefix + file)) for file in files)
            if not is_used and not self._ledger.read(prefix + record.name):
                break
        outputs = {prefix + file: record.outputs[file] for file in files}
        if self._ledger.has_findings(record):
            self._ledger.write_findings(prefix + record.name, self._ledger.findings(record))
        self._ledger.write(record.but(name=prefix + record.name, outputs=outputs, is_gone=True, is_set_aside=True))
        for file in files:
            (self._out / (prefix + file)).parent.mkdir(parents=True, exist_ok=True)
            paths[file].rename(self._out / (prefix + file))
        self._ledger.remove(record)
        log.warning(
            "%s is not the input that %s was made from. Those results are kept in %s: %s",
            *(job.source, self._out / record.name, self._out / prefix, listing(files)),
        )

    def _tell(self, kept: list[Kept]) -> None:
        self.kept += kept
        for one in kept:
            log.warning("%s", one)
