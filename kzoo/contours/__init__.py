"""Exact sub-pixel contours: tracing, chaining, measuring and saving. Nothing here imports Keras."""

from kzoo.contours.chaining import Chain, chain
from kzoo.contours.finding import find_contours
from kzoo.contours.rings import Contours

save = Contours.save

__all__ = ["Chain", "Contours", "chain", "find_contours", "save"]
