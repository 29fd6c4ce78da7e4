"""The note, beside a trained preset, of which of the user's images it saw."""

import json
from collections.abc import Iterable
from pathlib import Path

from kzoo.core.atomic import write_text
from kzoo.data.training_cases import TrainingCases
from kzoo.hub.preset import WEIGHTS, Preset, sha256

# Not among a preset's own files, so fingerprints of private images are never uploaded.
_RECORD = Path("training", "seen.json")


def record_images(folder: Path, fingerprints: Iterable[str]) -> None:
    """Notes beside a saved preset which images trained it."""
    write_text(
        folder / _RECORD,
        json.dumps({"weights_sha256": sha256(folder / WEIGHTS), "images": sorted(set(fingerprints))}),
    )


def recorded_images(preset: Preset) -> list[str]:
    """What `record_images` noted for these very weights."""
    path = preset.weights.parent / _RECORD
    if not path.is_file() or not path.resolve().is_relative_to(preset.weights.parent.resolve()):
        return []
    record = json.loads(path.read_bytes())
    return record["images"] if record["weights_sha256"] == preset.config.weights_sha256 else []


def training_cases_of(preset: Preset) -> TrainingCases:
    """The public cases and the user's images that trained a preset."""
    return TrainingCases.of(preset.provenance, recorded_images(preset))
