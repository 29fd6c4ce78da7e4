"""The `kzoo` logger. Its notes, such as how data was split, show even in a program that sets up no logging."""

import logging
import sys

log = logging.getLogger("kzoo")


class _LastResort(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if log.handlers == [self] and not logging.root.handlers:
            print(self.format(record), file=sys.stderr)


log.addHandler(_LastResort())
log.setLevel(log.level or logging.INFO)
