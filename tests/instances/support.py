import numpy as np
from scipy.special import logit

from kzoo.instances.heads import DEPTH, INSIDE
from kzoo.instances.targets import encode_targets


def crowd(side, diameter, count, seed=0):
    """Discs at random places, which share out the pixels where they meet."""
    rng = np.random.default_rng(seed)
    centres = []
    for centre in rng.uniform(diameter / 2, side - diameter / 2, (50 * count, 2)):
        if len(centres) < count and all(np.hypot(*(centre - other)) > 0.75 * diameter for other in centres):
            centres.append(centre)
    rows, columns = np.mgrid[:side, :side]
    distances = np.stack([np.hypot(rows - row, columns - column) for row, column in centres])
    return np.where(distances.min(0) < diameter / 2, distances.argmin(0) + 1, 0)


def ideal_heads(labels):
    """What a perfect network would say."""
    heads = encode_targets(labels)
    heads[..., [INSIDE, DEPTH]] = logit(heads[..., [INSIDE, DEPTH]].clip(0.01, 0.99))
    return heads


def same_objects(first, second):
    pairs = np.unique(np.c_[first.ravel(), second.ravel()], axis=0)
    return ((first > 0) == (second > 0)).all() and len(pairs) == len(np.unique(first)) == len(np.unique(second))
