"""Resizes images and maps of any number of channels."""

from collections.abc import Sequence

import cv2
import numpy as np


def resize(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes `(height, width, channels)`: by area when it shrinks, bilinearly when it grows."""
    if plane.shape[:2] == (height, width):
        return plane
    shrinks = plane.shape[0] * plane.shape[1] > height * width
    if not shrinks or plane.shape[2] <= 4:
        method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        return cv2.resize(plane, (width, height), interpolation=method).reshape(height, width, -1)
    # OpenCV averages areas over at most four channels.
    return np.dstack([resize(plane[..., i : i + 4], height, width) for i in range(0, plane.shape[2], 4)])


def zoomed(plane: np.ndarray, zoom: float, sides: Sequence[int] | None = None) -> np.ndarray:
    """Resizes `(height, width, channels)` by exactly `zoom` from its corner. Its far edges then move to `sides`."""
    height, width = sides or zoomed_sides(plane, zoom)
    if zoom != 1:
        if min(plane.shape[:2]) * zoom < 1:
            return resize(plane, height, width)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        fours = (plane[..., start : start + 4] for start in range(0, plane.shape[2], 4))  # OpenCV's limit
        parts = [np.atleast_3d(cv2.resize(four, None, fx=zoom, fy=zoom, interpolation=method)) for four in fours]
        plane = parts[0] if len(parts) == 1 else np.dstack(parts)
    lacking = [(0, max(height - plane.shape[0], 0)), (0, max(width - plane.shape[1], 0)), (0, 0)]
    return (np.pad(plane, lacking, "edge") if np.any(lacking) else plane)[:height, :width]


def zoomed_sides(plane: np.ndarray, zoom: float) -> tuple[int, int]:
    """A plane's height and width after zooming."""
    return max(round(plane.shape[0] * zoom), 1), max(round(plane.shape[1] * zoom), 1)
