"""Which cases a model was trained on, so that they are never scored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from kzoo.core.spec import Provenance
from kzoo.data.pairing import fingerprint
from kzoo.io import Scan

_WORD = re.compile(r"[^\W_]+")
_LONGEST_ID = 4  # words


@dataclass(frozen=True)
class TrainingCases:
    """Training cases: public ones by an identifier in their path, any by their pixels."""

    identifiers: frozenset[tuple[str, ...]] = frozenset()
    images: frozenset[str] = frozenset()

    @classmethod
    def of(cls, provenance: Provenance, own_images: Iterable[str] = ()) -> "TrainingCases":
        """Those that a provenance lists, and the user's own images by their fingerprints."""
        return cls(
            frozenset(map(_words, provenance.public_cases)),
            frozenset((*provenance.public_images, *own_images)),
        )

    def has_name(self, name: PurePosixPath) -> bool:
        """Whether a path holds the identifier of a public training case."""
        words = _words(str(name))
        runs = (words[start : start + length] for start in range(len(words)) for length in range(1, _LONGEST_ID + 1))
        return not self.identifiers.isdisjoint(runs)

    def has_pixels(self, scan: Scan) -> bool:
        """Whether these very pixels were trained on."""
        return bool(self.images) and fingerprint(scan) in self.images


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))
