"""Reads images, volumes and masks, and writes outlines. Nothing here imports Keras."""

from kzoo.io.intensity import Intensity
from kzoo.io.masks import read_mask
from kzoo.io.reading import read_scan
from kzoo.io.scan import MAX_PIXELS, Scan
from kzoo.io.sources import Source, find_sources

__all__ = ["MAX_PIXELS", "Intensity", "Scan", "Source", "find_sources", "read_mask", "read_scan"]
