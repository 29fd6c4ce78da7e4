"""Has a folder's tables and report follow the masks and outlines that the user has corrected."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kzoo.batch.drawn import named_classes, outlined
from kzoo.batch.outputs import findings_of
from kzoo.batch.planning import Job
from kzoo.batch.store import Store
from kzoo.core.errors import InputError
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.core.workers import overlapped
from kzoo.data.annotation import Annotation, deciding
from kzoo.data.layouts import Description
from kzoo.data.pairing import legend_of
from kzoo.data.results import current_records, read_results
from kzoo.io import read_scan
from kzoo.records.identity import fingerprint
from kzoo.records.keeping import digest_of
from kzoo.records.ledger import Record


class Corrections:
    """The edited results among a run's jobs. Make it before the run, which must redo those whose edit is gone."""

    def __init__(self, store: Store, out: Path, jobs: Sequence[Job]) -> None:
        self._store, self._out, self._jobs = store, out, jobs
        edited = {} if store.is_first_run else self._edited()
        for job in jobs:
            if job.before and job.before.correction and job.name not in edited:
                store.forget_correction(job.before)
        self._has_any = bool(edited)

    def follow(self, spec: ImageSpec, preset: str, options: Mapping[str, Any]) -> list[str]:
        """Measures each edit that is new since the last run, and returns the names of all edited results."""
        edited = self._edited() if self._has_any else {}

        def measure(job: Job) -> bool:
            record, forms = edited[job.name]
            files = [file for form in forms if form.state == "edited" for file in form.source.files]
            correction = fingerprint([digest_of(file) for file in files])
            if correction == record.correction:
                return True
            try:
                scan = read_scan(job.source, spec, options.get("channels")).with_spacing(options.get("spacing"))
                legend, as_objects = legend_of([forms], Description()), forms[0].is_numbered
                form, unit = deciding(forms, scan, legend, as_objects), options.get("unit") or spec.unit
                result = outlined(form, scan, legend, named_classes(legend, None), as_objects, unit)
            except InputError as error:
                log.warning("The tables do not follow your correction of %s. %s", job.name, error)
                return False
            self._store.correct(
                record, findings_of(result, len(self._store.plan.jobs), preset, form.source.files[0].name), correction
            )
            return True

        jobs = [job for job in self._jobs if job.name in edited]
        return [job.name for job, is_followed in zip(jobs, overlapped(measure, jobs), strict=True) if is_followed]

    def _edited(self) -> dict[str, tuple[Record, list[Annotation]]]:
        """Each edited result's record and forms, without those that may only be an older kzoo's."""
        records = {record.name: record for record in current_records(self._out) if not record.table}  # no slides
        try:
            results = read_results(self._out, list(records.values()), {job.name for job in self._jobs})
        except InputError as error:
            log.warning("The tables do not follow your corrections. %s", error)
            return {}
        return {
            name: (records[name], [form for form in forms if form.state != "unknown"])
            for name, forms in results.annotations.items()
            if any(form.state == "edited" for form in forms) and not records[name].is_gone
        }
