"""Segments an image that is too large to hold, window by window."""
