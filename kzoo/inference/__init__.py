"""From files to results: resizing or tiling, the networks that run, and what they return."""

from kzoo.inference.network import Network
from kzoo.inference.outlined import Outlined
from kzoo.inference.result import Segmentation

__all__ = ["Network", "Outlined", "Segmentation"]
