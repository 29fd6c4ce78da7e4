"""Brings any image's values to the 0..255 that models take."""

from dataclasses import dataclass

import cv2
import numpy as np

from kzoo.io.scan import Scan
from kzoo.spec import ImageSpec, Scaling

_SAMPLED_PIXELS = 500_000
_WIDENINGS = (1, 257, 256, 16, 1 / 255)  # how programs store 8-bit values in a deeper type


@dataclass(frozen=True)
class Intensity:
    """The values that become 0 and 255 in each channel, found once for a whole image or volume.

    With `"auto"` scaling:

    - 8-bit pictures and stacks stay as they are, also when they were saved in a deeper type.
    - Other single pictures are divided by the first of 1, 255, 4095 and 65535 that holds their maximum.
    - Everything else (deeper stacks, NIfTI, DICOM, negative values) is stretched over its range.

    With `"range"`, everything is. The range runs from a channel's 0.5th percentile to its maximum, or to
    twice as far as its 99.99th percentile if that is less, so that a few hot pixels do not darken the rest.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, scan: Scan, scaling: Scaling = "auto") -> "Intensity":
        channels = scan.pixels.shape[-1]
        if scaling == "auto" and (full := eight_bit_scale(scan) or _bit_depth_scale(scan)):
            return cls(np.zeros(channels), np.full(channels, full))
        low, bright = np.percentile(_sample(scan), (0.5, 99.99), axis=0)
        top = np.array([scan.pixels[..., channel].max() for channel in range(channels)], float)
        high = np.where(bright > low, np.minimum(top, low + 2 * (bright - low)), top)
        return cls(low, np.where(high > low, high, low + 1))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """`(..., channels)` values as uint8."""
        if pixels.dtype == np.uint8 and not self.low.any() and (self.high == 255).all():
            return pixels
        scaled = np.subtract(pixels, self.low, dtype=np.result_type(pixels, np.float32))
        scaled *= 255 / (self.high - self.low)
        return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def eight_bit_scale(scan: Scan) -> float | None:
    """What stands for 255, if these are the values of an 8-bit picture."""
    if scan.kind != "picture" and not (scan.kind == "dicom" and scan.pixels.dtype == np.uint8):
        return None  # only colour DICOM, a photograph, is read as uint8
    if scan.pixels.dtype == np.uint8:
        return 255.0
    sample, low, high = _sample(scan), float(scan.pixels.min()), float(scan.pixels.max())
    for unit in _WIDENINGS[::-1] if high <= 1 else _WIDENINGS:
        levels = np.append(sample, high) / unit
        if low >= 0 and high / unit < 255.01 and np.abs(levels - np.rint(levels)).max() < 1e-3:
            return 255.0 * unit
    return None


def _bit_depth_scale(scan: Scan) -> float | None:
    if scan.kind != "picture" or scan.is_volume:
        return None
    low, high = float(scan.pixels.min()), float(scan.pixels.max())
    # Interpolated floats overshoot their range a little.
    slack = 0.1 if scan.pixels.dtype.kind == "f" else 0.0
    full = next((full for full in (1.0, 255.0, 4095.0, 65535.0) if high <= full * (1 + slack)), None)
    return full if full and low >= -slack * high else None


def _sample(scan: Scan) -> np.ndarray:
    """An even spread of pixels, the same however the volume is stored."""
    step = int(np.sqrt(np.prod(scan.grid) / _SAMPLED_PIXELS)) + 1
    return scan.upright(scan.pixels)[:, ::step, ::step].reshape(-1, scan.pixels.shape[-1]).astype(np.float64)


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


def model_input(plane: np.ndarray, intensity: Intensity, spec: ImageSpec) -> np.ndarray:
    """One slice or tile as the model takes it: uint8, with the spec's channels and, unless tiled, its size."""
    plane = intensity.apply(plane)
    if not spec.tiled:
        plane = resize(plane, spec.size, spec.size)
    return plane if plane.shape[-1] == len(spec.channels) else np.repeat(plane, len(spec.channels), -1)
