"""Tells whether an input is like a model's training data, from the means of its encoder's features.

The training data is summed up as one Gaussian, and an input's *novelty* is its Mahalanobis distance from that,
in a unit that 98% of held-out images stay within.
"""

import base64
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kzoo.core.errors import PresetError, listing
from kzoo.core.spec import FeatureSummary, ImageSpec

_MOST_AXES = 64  # along these the spread is kept. In all other directions it counts as equal
_USUAL_SPREAD = 0.2  # of a feature, as a share of the mean feature
_FOLDS = 5
_FAMILIAR_SHARE = 0.98


def shows_something(images: np.ndarray) -> np.ndarray:
    """For each of a batch of uint8 images, whether it is more than one colour. Blank ones are alike in all data."""
    return np.ptp(images[:, ::4, ::4].reshape(len(images), -1, images.shape[-1]).swapaxes(1, 2).copy(), -1).max(-1) > 2


def novelty_of(summary: FeatureSummary, features: np.ndarray) -> float:
    """The median novelty of an input's `(slices or tiles, features)`. Above 1, the input is unfamiliar."""
    if not len(features):
        return 0.0
    if features.shape[1] != summary.width:
        raise PresetError("The summary of the training data in metadata.json is not of this network's features")
    return float(np.median(_distances(_rows_of(summary), features))) / summary.limit


@lru_cache(maxsize=4)
def _rows_of(summary: FeatureSummary) -> np.ndarray:
    return np.frombuffer(base64.b64decode(summary.rows), "<f2").reshape(-1, summary.width).astype(np.float32)


def joint_novelty(novelties: Sequence[float | None]) -> float | None:
    """That of the parts of one input, taken together."""
    return None if None in novelties else float(np.median(np.array(novelties)))


def is_unfamiliar(novelty: float | None) -> bool | None:
    """Whether an input of this novelty is unfamiliar. It is None if the model cannot tell."""
    return None if novelty is None else novelty > 1


def unfamiliar_warning(names: Sequence[str], spec: ImageSpec) -> str:
    """What the terminal says of unfamiliar inputs."""
    return (
        f"Unlike what the model was trained on, so check these results first: {listing(names)}. "
        f"It expects {spec.expects}."
    )


def summarise(features: np.ndarray, patients: Sequence[str]) -> FeatureSummary:
    """The summary of the training data's `(slices or tiles, features)`, each of which belongs to a patient."""
    names, owners = np.unique(patients, return_inverse=True)
    folds = (owners if len(names) > 1 else np.arange(len(features))) % _FOLDS
    rows = _gaussian(features)
    # The least is the distance at which each feature is off by its own spread.
    usual = float(np.sqrt(features.shape[1]))
    if len(features) > 1:
        held_out = [_distances(_gaussian(features[folds != fold]), features[folds == fold]) for fold in set(folds)]
        usual = max(float(np.quantile(np.concatenate(held_out), _FAMILIAR_SHARE)), usual)
    limit = usual * (1 + 2 / len(names))  # a few patients show only a part of what is usual
    return FeatureSummary(
        width=features.shape[1], rows=base64.b64encode(rows.astype("<f2").tobytes()).decode(), limit=limit
    )


def _gaussian(features: np.ndarray) -> np.ndarray:
    """Rows for the centre, each feature's spread, and then the main axes, scaled as `_distances` needs them."""
    values = _evened(features)
    centre, spread = values.mean(0), values.std(0)
    # Without a floor, a feature that never fired in training would outweigh all others. A few images show too
    # little spread, so a usual one is added, which counts as one more image.
    spread = np.hypot(spread + 0.1 * spread.mean(), _USUAL_SPREAD * np.abs(centre).mean() / len(values) ** 0.5) + 1e-3
    _, singular_values, axes = np.linalg.svd((values - centre) / spread, full_matrices=False)
    variances, count = singular_values**2 / len(values), min(_MOST_AXES, len(values) - 1, len(centre) // 2)
    elsewhere = variances[count:].sum() / (len(centre) - count) + 0.02 + 1 / len(values)
    # Taking this share off an axis leaves the same variance along it as elsewhere.
    shares = 1 - np.sqrt(elsewhere / (variances[:count] + elsewhere))
    return np.vstack([centre, spread * np.sqrt(elsewhere), axes[:count] * np.sqrt(shares)[:, None]])


def _distances(rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    centre, spread, axes = rows[0], rows[1], rows[2:]
    offsets = (_evened(features) - centre) / spread
    return np.linalg.norm(offsets - offsets @ axes.T @ axes, axis=1)


def _evened(features: np.ndarray) -> np.ndarray:
    """The means of rectified features are skewed, and their roots are closer to a Gaussian."""
    return np.sign(features) * np.sqrt(np.abs(features))
