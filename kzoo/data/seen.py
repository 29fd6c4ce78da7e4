"""Which cases a model was trained on, so that they are never scored."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kzoo.data.pairing import fingerprint
from kzoo.hub.preset import WEIGHTS, Preset, sha256
from kzoo.io import Scan
from kzoo.io.atomic import write_text
from kzoo.spec import Provenance

# Not among a preset's own files, so fingerprints of private images are never uploaded.
_RECORD = Path("training", "seen.json")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_ID = 4  # words


def record_seen(folder: Path, fingerprints: Iterable[str]) -> None:
    """Notes beside a saved preset which images trained it."""
    write_text(
        folder / _RECORD,
        json.dumps({"weights_sha256": sha256(folder / WEIGHTS), "images": sorted(set(fingerprints))}),
    )


def recorded_images(preset: Preset) -> list[str]:
    """What `record_seen` noted for these very weights."""
    path = preset.weights.parent / _RECORD
    if not path.is_file() or not path.resolve().is_relative_to(preset.weights.parent.resolve()):
        return []
    record = json.loads(path.read_bytes())
    return record["images"] if record["weights_sha256"] == preset.config.weights_sha256 else []


@dataclass(frozen=True)
class Seen:
    """Training cases: public ones by an identifier in their path, any by their pixels."""

    identifiers: frozenset[tuple[str, ...]] = frozenset()
    images: frozenset[str] = frozenset()

    @classmethod
    def of(cls, provenance: Provenance, own_images: Iterable[str] = ()) -> "Seen":
        return cls(
            frozenset(map(_words, provenance.public_cases)),
            frozenset((*provenance.public_images, *own_images)),
        )

    @classmethod
    def by(cls, preset: Preset) -> "Seen":
        return cls.of(preset.provenance, recorded_images(preset))

    def has_name(self, name: PurePosixPath) -> bool:
        words = _words(str(name))
        runs = (words[start : start + length] for start in range(len(words)) for length in range(1, _LONGEST_ID + 1))
        return not self.identifiers.isdisjoint(runs)

    def has_pixels(self, scan: Scan) -> bool:
        return bool(self.images) and fingerprint(scan) in self.images


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))
