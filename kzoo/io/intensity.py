"""Brings any image's values to the 0..255 that models take."""

from dataclasses import dataclass

import numpy as np

from kzoo.core.resizing import resize
from kzoo.core.spec import RGB, ImageSpec
from kzoo.io.levels import Levels, find_levels, flat_areas, ramp
from kzoo.io.scan import Scan

_COLOUR_REACH = 2  # how many of its own spans a colour channel's range may grow by, to match the others'


@dataclass(frozen=True)
class Intensity:
    """How the values of one whole image or volume become 0..255.

    An 8-bit picture stays as it is, if the spec's scaling is `"auto"`. Everything else is stretched from
    its dark level to its bright one, whatever its type. Lone pixels and a constant background do not count
    towards those levels, and a field of noise alone stays dark.

    Attributes:
        low: For each channel, the value that becomes 0.
        high: For each channel, the value that becomes 255.
        repaints: For each channel, the value of each constant background, and the value that replaces it.

    Example:
        >>> scan = kzoo.io.read_scan(np.linspace(1000, 1600, 900).reshape(30, 30))
        >>> pixels = Intensity.of(scan).apply(scan.pixels)
        >>> int(pixels.min()), int(pixels.max())
        (0, 255)
    """

    low: np.ndarray
    high: np.ndarray
    repaints: tuple[dict[float, float], ...] = ()

    @classmethod
    def of(cls, scan: Scan, spec: ImageSpec | None = None) -> "Intensity":
        """The intensity of a scan, for a model with this spec."""
        spec, count = spec or ImageSpec(), scan.pixels.shape[-1]
        if spec.scaling == "auto" and _is_eight_bit_picture(scan):
            return cls.of_eight_bits(count)
        planes = scan.upright(scan.pixels)  # so that the order of storage does not matter
        levels = [find_levels(planes[..., channel]) for channel in range(count)]
        low, high = np.array([(found.low, found.high) for found in levels]).T
        is_scan = scan.kind != "picture" or spec.volumetric
        if spec.scaling != "range" and spec.channels == RGB and not is_scan:
            # Colours share one range, which keeps their hue. A far dimmer stain still gets enough grey levels.
            reach = _COLOUR_REACH * (high - low)
            low, high = np.maximum(low.min(), low - reach), np.minimum(high.max(), high + reach)
        return cls(low, high, tuple(_repaints(found, is_scan) for found in levels))

    @classmethod
    def of_eight_bits(cls, channels: int) -> "Intensity":
        """The intensity that leaves 0..255 as it is."""
        return cls(np.zeros(channels), np.full(channels, 255.0))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """`(..., height, width, channels)` values as uint8."""
        if pixels.dtype == np.uint8 and not any(self.repaints) and not self.low.any() and (self.high == 255).all():
            return pixels
        if pixels.ndim > 3:
            return np.stack([self.apply(plane) for plane in pixels])
        scaled = np.subtract(pixels, self.low, dtype=np.result_type(pixels, np.float32))
        for channel, repaints in enumerate(self.repaints):
            for background, paint in repaints.items():
                scaled[..., channel][flat_areas(pixels[..., channel], background)] = paint - self.low[channel]
        span = self.high - self.low
        np.clip(scaled, 0, np.where(span > 0, span, np.inf), out=scaled)
        if not span.all():  # a flat channel: whatever stands out of it is white
            scaled[..., span == 0] = scaled[..., span == 0] > 0
        scaled *= 255 / np.where(span > 0, span, 1)
        return np.rint(scaled, out=scaled).astype(np.uint8)


def _is_eight_bit_picture(scan: Scan) -> bool:
    """Whether the file itself says what black and white are. Only colour DICOM, a photograph, is read as uint8."""
    return scan.pixels.dtype == np.uint8 and scan.kind not in ("nifti", "itk")


def _repaints(levels: Levels, is_scan: bool) -> dict[float, float]:
    """A scan's background is air, so black. Padding round a picture takes the colour of the picture's own edge."""
    repaints = {}
    for background in levels.backgrounds if levels.detail else ():
        own = min(max(background, levels.low), levels.high)
        # Unlike an overexposed slide, the corners outside a round field of view are far from the other values.
        apart = ramp(abs(background - own) / (levels.high - levels.low or 1), 0.1, 0.3)
        is_padding = 1.0 if levels.is_framed else apart * ramp(levels.coverage, 0.6, 0.75)
        wanted, weight = (levels.low, levels.detail) if is_scan else (levels.rim, levels.detail * is_padding)
        if weight and wanted != own:
            repaints[background] = own + weight * (wanted - own)
    return repaints


def model_input(plane: np.ndarray, spec: ImageSpec) -> np.ndarray:
    """One uint8 slice or tile as the model takes it: with the spec's channels and, unless tiled, its size."""
    if not spec.tiled:
        plane = resize(plane, spec.size, spec.size)
    return plane if plane.shape[-1] == len(spec.channels) else np.repeat(plane, len(spec.channels), -1)
