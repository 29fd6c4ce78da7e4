"""The errors that kzoo raises on purpose. Their messages are written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class KzooError(Exception):
    """Base of the errors below."""


class InputError(KzooError, ValueError):
    """An image, mask, folder or option that cannot be used."""


class PresetError(KzooError, ValueError):
    """A preset that cannot be found, trusted, saved or published."""


class TrainingError(KzooError, RuntimeError):
    """A training run that cannot start or go on."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items for a message, and how many more there are."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


@contextmanager
def naming_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a missing optional package into an error with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{purpose} needs the package {error.name}. Run: pip install "kzoo[{extra}]"') from error
