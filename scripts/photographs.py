"""Ordinary photographs, from which the presets learn to find nothing."""

from importlib.resources import files

import cv2
import numpy as np

# Those that scikit-image bundles under CC0 or in the public domain. Its astronaut is kept for testing.
_NAMES = (
    *("brick.png", "camera.png", "chelsea.png", "clock_motion.png", "coffee.png", "grass.png", "retina.jpg"),
    *("rocket.jpg", "text.png"),
)


def photographs() -> list[np.ndarray]:
    """Each as uint8 RGB."""
    return [np.asarray(cv2.imread(str(files("skimage") / "data" / name), cv2.IMREAD_COLOR_RGB)) for name in _NAMES]
