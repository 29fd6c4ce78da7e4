"""Sums up what a trained model has seen, so that it can tell an unfamiliar input."""

from collections.abc import Sequence

import numpy as np

from kzoo.core.spec import FeatureSummary
from kzoo.data.batches import read_tile, tiles_of
from kzoo.data.samples import Sample
from kzoo.inference import Network
from kzoo.inference.familiarity import shows_something, summarise
from kzoo.inference.prediction import BATCH_SIZE


def summary_of(network: Network, samples: Sequence[Sample], most: int = 256) -> FeatureSummary | None:
    """The summary of up to `most` of the samples' tiles, or None for a network that gives no features."""
    tiles, size = tiles_of(samples, network.spec.size), network.spec.size
    tiles = [tiles[index] for index in np.unique(np.linspace(0, len(tiles) - 1, most).astype(int))]
    features, patients = [], []
    for start in range(0, len(tiles), BATCH_SIZE):
        batch = tiles[start : start + BATCH_SIZE]
        images = np.stack([read_tile(tile, size)[0] for tile in batch])
        means = network.run(images)[-1]
        if means.ndim != 2:
            return None
        kept = np.flatnonzero(shows_something(images))
        features += list(means[kept])
        patients += [batch[index].sample.patient for index in kept]
    return summarise(np.array(features), patients) if features else None
