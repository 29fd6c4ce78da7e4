"""The two papers' building blocks. Each takes channels-last tensors of any size, on any backend."""

from kzoo.layers.cbam import CBAM, ChannelAttention, SpatialAttention
from kzoo.layers.chan_vese import ChanVese
from kzoo.layers.distance import DistanceTransform
from kzoo.layers.gates import AttentionGate, ChanVeseAttentionGate
from kzoo.layers.mlp import PixelMLP

__all__ = [
    "CBAM",
    "AttentionGate",
    "ChanVese",
    "ChanVeseAttentionGate",
    "ChannelAttention",
    "DistanceTransform",
    "PixelMLP",
    "SpatialAttention",
]
