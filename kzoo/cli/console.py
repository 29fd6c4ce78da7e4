"""Shows the library's messages and progress on the terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def import_keras_quietly() -> None:
    """TensorFlow writes some lines to standard error as it loads, whatever its log level."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import keras  # noqa: F401
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def prepare_for(model: str, engine: str) -> None:
    """Loads Keras quietly, if it is going to run the model."""
    if engine == "keras" or model.lower().endswith(".keras"):
        import_keras_quietly()


@contextmanager
def reporting(task: str | None = None) -> Iterator[Callable[[int, int], None]]:
    """Prints kzoo's log to standard error, above a progress bar if there is a `task`."""
    import logging

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from kzoo.core.messages import log

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            prefix = "Error: " if record.levelno >= logging.ERROR else ""
            console.print(prefix + record.getMessage().replace("\x1b", "?"))

    log.addHandler(printer := Printer())
    log.propagate = False
    try:
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not task) as bar:
            handle = bar.add_task(task or "", total=None)
            yield lambda done, total: bar.update(handle, completed=done, total=total)
    finally:
        log.removeHandler(printer)
        log.propagate = True
