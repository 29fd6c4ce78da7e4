"""An output folder: whether it may be used, its lock, and the files that sum it up."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from kzoo.core.atomic import write_text
from kzoo.core.errors import InputError
from kzoo.core.messages import log
from kzoo.io.sources import OUTPUT_MARKER
from kzoo.records.keeping import Writer, Written, digest_of, place, placing, write_drafts
from kzoo.records.ledger import EARLIER, records_folder


class OutputFolder:
    """The folder that one command writes.

    Attributes:
        path: The folder.
        own: The hidden subfolder with that command's records.
    """

    def __init__(self, path: Path, command: str) -> None:
        self.path, self.own = path, records_folder(path, command)
        self._processes = FileLock(self.own / "lock", thread_local=False)
        self._threads = threading.Lock()  # FileLock polls, which would keep this run's own workers waiting

    def claim(self, inputs: Sequence[Path], summaries: Sequence[str]) -> None:
        """Makes the folder, unless results would mix with `inputs` or it holds someone else's `summaries`."""
        out = self.path
        if os.path.lexists(out) and not out.is_dir():
            raise InputError(f"{out}: is a file; the output must be a folder")
        is_new = not out.exists() or not any(out.iterdir())
        for folder in (path.resolve() for path in inputs if path.is_dir()):
            is_kept_apart = out.resolve() != folder and (is_new or (out / OUTPUT_MARKER).exists())
            if out.resolve().is_relative_to(folder) and not is_kept_apart:
                raise InputError(f"{out}: results would mix with the inputs. Choose a new folder.")
        if (taken := [name for name in summaries if (out / name).exists()]) and not self.own.exists():
            raise InputError(f"{out / taken[0]}: exists and was not written by this command. Choose another folder.")
        if is_new:
            (out / OUTPUT_MARKER).mkdir(parents=True, exist_ok=True)
        self.own.mkdir(exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other threads and processes from changing the folder."""
        with self._threads, self._processes:
            yield

    def write_summaries(self, writers: Mapping[str, Writer]) -> dict[str, Path]:
        """Writes files that cover the whole folder, and returns where each went. Call it with the folder locked.

        An edited one stays, with the new one beside it. One that there is no record of moves to `earlier/`.
        """
        record = self.own / "summaries"
        try:
            written: Written = TypeAdapter(Written).validate_json(record.read_bytes())
        except (OSError, ValueError):
            written = {}

        def note(files: Written) -> None:
            write_text(record, json.dumps(files))

        with placing(write_drafts(f"{self.path}/", writers)) as drafts:
            # Such a file is most likely an older kzoo's, and left in place it would pass for the current one.
            for file, draft in drafts.items():
                if file not in written and digest_of(self.path / file) not in ("", draft.digest):
                    self._set_aside(file)
            now, kept = place(self.path, drafts, written, note)
        note(now)
        for one in kept:
            log.warning("%s", one)
        beside = {one.path: one.new for one in kept}
        return {file: beside.get(self.path / file) or self.path / file for file in writers}

    def _set_aside(self, file: str) -> None:
        places = (self.path / EARLIER / str(number) / file for number in count(1))
        target = next(path for path in places if not os.path.lexists(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.path / file).rename(target)
        log.warning("Moved %s to %s, because kzoo cannot tell whether it was edited.", self.path / file, target)
