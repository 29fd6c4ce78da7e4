"""Keras losses for segmentation."""

from kzoo.objectives.instance_loss import InstanceLoss
from kzoo.objectives.losses import DiceCrossEntropy, GateLoss

__all__ = ["DiceCrossEntropy", "GateLoss", "InstanceLoss"]
