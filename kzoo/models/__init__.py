"""The networks. Importing this module lets `keras.saving.load_model` open a saved kzoo model."""

from kzoo.models.cbam_unet import CBAMUNet
from kzoo.models.graph import Graph
from kzoo.models.registry import architectures
from kzoo.models.segmenter import Segmenter
from kzoo.models.slim_unet import SlimUNet
from kzoo.models.unet import AttentionUNet, ChanVeseAttentionUNet, UNet

__all__ = [
    "AttentionUNet",
    "CBAMUNet",
    "ChanVeseAttentionUNet",
    "Graph",
    "Segmenter",
    "SlimUNet",
    "UNet",
    "architectures",
]
