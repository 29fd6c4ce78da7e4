"""Exact sub-pixel contours of any mask or map, to measure and to save. Nothing here imports Keras."""

from kzoo.contours.finding import Contours, find_contours
from kzoo.rings.chaining import Chain, chain

save = Contours.save

__all__ = ["Chain", "Contours", "chain", "find_contours", "save"]
