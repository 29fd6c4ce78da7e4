"""Scores a model against labelled data. Nothing here imports Keras unless Keras runs the model."""

from kzoo.evaluation.run import evaluate
from kzoo.evaluation.summary import Evaluation
from kzoo.objectives.distances import surface_distances
from kzoo.objectives.scores import score_masks

__all__ = ["Evaluation", "evaluate", "score_masks", "surface_distances"]
