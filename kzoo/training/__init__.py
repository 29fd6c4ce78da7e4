"""Trains a preset or an architecture on a labelled folder."""

from kzoo.training.callbacks import AttentionHistory
from kzoo.training.recipe import Recipe
from kzoo.training.run import train

__all__ = ["AttentionHistory", "Recipe", "train"]
