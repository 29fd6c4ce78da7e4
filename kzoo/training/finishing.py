"""What is measured from a trained model and saved with it: what it has seen, and which of its objects to keep."""

from collections.abc import Iterator, Sequence

import numpy as np

from kzoo.core.spec import FeatureSummary
from kzoo.data.batches import read_tile, tiles_of
from kzoo.data.legend import IGNORED
from kzoo.data.samples import Sample
from kzoo.inference import Network
from kzoo.inference.familiarity import shows_something, summarise
from kzoo.inference.prediction import BATCH_SIZE
from kzoo.instances.decoding import decode_instances
from kzoo.instances.matching import Overlaps

_LEAST_SCORES = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8)


def summary_of(network: Network, samples: Sequence[Sample], most: int = 256) -> FeatureSummary | None:
    """The summary of up to `most` of the samples' tiles, or None for a network that gives no features."""
    features, patients = [], []
    for sample, image, _, outputs in _run_on_tiles(network, samples, most):
        if outputs[-1].ndim != 1:
            return None
        if shows_something(image[None])[0]:
            features.append(outputs[-1])
            patients.append(sample.patient)
    return summarise(np.array(features), patients) if features else None


def best_least_score(network: Network, samples: Sequence[Sample], most: int = 64) -> float:
    """The least score at which a model of touching objects has its best average precision. Of equals, the lowest.

    A briefly trained model is less sure than a preset, whose least score would leave out most of its objects.
    """
    counts = np.zeros((len(_LEAST_SCORES), 2))
    for _, _, labels, outputs in _run_on_tiles(network, samples, most):
        found, scores = decode_instances(outputs[0], labels.shape, _LEAST_SCORES[0], network.stride, zoom=1)
        found[labels == IGNORED] = 0
        for own, least in zip(counts, _LEAST_SCORES, strict=True):
            is_kept = np.append(False, scores >= least)
            matches = Overlaps.of(np.maximum(labels, 0), found * is_kept[found]).matches()
            own += matches.found, matches.found + matches.extra + matches.missed
    return _LEAST_SCORES[np.argmax(counts[:, 0] / np.maximum(counts[:, 1], 1))]


def _run_on_tiles(
    network: Network, samples: Sequence[Sample], most: int
) -> Iterator[tuple[Sample, np.ndarray, np.ndarray, tuple[np.ndarray, ...]]]:
    """For up to `most` evenly spread tiles, the sample, the image, the labels and the network's outputs."""
    tiles, size = tiles_of(samples, network.spec.size), network.spec.size
    tiles = [tiles[index] for index in np.unique(np.linspace(0, len(tiles) - 1, most).astype(int))]
    for start in range(0, len(tiles), BATCH_SIZE):
        batch = tiles[start : start + BATCH_SIZE]
        images, labels = zip(*(read_tile(tile, size) for tile in batch), strict=True)
        outputs = zip(*network.run(np.stack(images)), strict=True)
        yield from zip((tile.sample for tile in batch), images, labels, outputs, strict=True)
