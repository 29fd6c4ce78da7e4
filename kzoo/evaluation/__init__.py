"""Scores a model against labelled data. Nothing here imports Keras unless Keras runs the model."""

from typing import TYPE_CHECKING

from kzoo._lazy import lazy_attributes

if TYPE_CHECKING:
    from kzoo.evaluation.distances import surface_distances
    from kzoo.evaluation.run import evaluate
    from kzoo.evaluation.scores import score_masks
    from kzoo.evaluation.summary import Evaluation

__all__ = ["Evaluation", "evaluate", "score_masks", "surface_distances"]
__getattr__ = lazy_attributes(
    __name__,
    {"Evaluation": "summary", "evaluate": "run", "score_masks": "scores", "surface_distances": "distances"},
)
