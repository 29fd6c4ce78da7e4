"""Keras metrics for segmentation."""

from kzoo.objectives.metrics import Accuracy, Dice, FalseNegativeRate, FalsePositiveRate, IoU, Precision, Sensitivity

__all__ = ["Accuracy", "Dice", "FalseNegativeRate", "FalsePositiveRate", "IoU", "Precision", "Sensitivity"]
