"""What the values of a folder's masks and the names of its outlines stand for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kzoo.annotations.drawing import Shape
from kzoo.core.errors import InputError, listing

IGNORED = -1  # in labels as they are read, a pixel that nobody has labelled
_NOT_CLASSES = {"background": 0, "_background_": 0, "ignore": IGNORED, "ignore*": IGNORED, "__ignore__": IGNORED}
_UNNAMED = "object"


@dataclass(frozen=True)
class Legend:
    """One folder's key. Outlines are filled with the values that it gives their classes, and are then like masks.

    Attributes:
        names: The class of each value, as far as the folder tells.
        picked: The only values that outlines are filled with, if the user chose some.
        ignore: The mask values that stand for `IGNORED`.
        sparse: Whether pixels that are not painted or outlined are `IGNORED`.
        background: The mask value that paints the background, where 0 does not.
    """

    names: Mapping[int, str] = field(default_factory=dict)
    picked: frozenset[int] | None = None
    ignore: tuple[int, ...] = ()
    sparse: bool = False
    background: int | None = None

    def value_of(self, name: str | None) -> int:
        """The value of a class. An outline without one belongs to the only class there is."""
        if name is None and len(self.names) < 2:
            return next(iter(self.names), 1)
        if name is None:
            raise InputError(f"an outline has no class. Give it one of {listing(self.names.values())}")
        if name.casefold() in _NOT_CLASSES:
            return _NOT_CLASSES[name.casefold()]
        # Outlines that are only compared with a mask have no values of their own.
        return next((value for value, own in self.names.items() if own.casefold() == name.casefold()), 1)

    def drawn_value(self, shape: Shape) -> int | None:
        """The value that a shape is filled with, or None for one that must not cover others."""
        value = self.value_of(shape.name)
        if value > 0 and self.picked is not None and value not in self.picked:
            return 0 if self.sparse else None
        return value


def named_values(declared: Mapping[int, str], drawn: Iterable[str | None]) -> dict[int, str]:
    """The declared names, and then a value for each further class that is drawn. Case does not tell classes apart."""
    names, drawn = dict(declared), set(drawn)
    known = {*_NOT_CLASSES, *map(str.casefold, names.values())}
    for name in sorted(filter(None, drawn)):
        if name.casefold() not in known:
            names[max(names, default=0) + 1] = name
            known.add(name.casefold())
    return names or ({1: _UNNAMED} if drawn else {})


def as_sequence(values: int | str | Sequence[int | str]) -> Sequence[int | str]:
    """One label or several, as several."""
    return [values] if isinstance(values, int | str) else values
