"""Writes objects in the formats that labs open."""

from kzoo.writing.formats import FORMATS, save_objects

__all__ = ["FORMATS", "save_objects"]
