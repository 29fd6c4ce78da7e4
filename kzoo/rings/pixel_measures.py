"""Measurements of the pixels that rings enclose, as scikit-image's `regionprops` defines them."""

import cv2
import numpy as np

from kzoo.rings.nesting import Nesting
from kzoo.rings.rasterising import pixel_runs
from kzoo.rings.rings import Rings

_ROOM = 1e-6  # by which a hull grows, so that pixel centres on its edge count as inside


def measure_pixels(rings: Rings, image: np.ndarray, spacing: tuple[float, ...]) -> dict[str, np.ndarray]:
    """Columns with a row for each object, from its runs of pixels.

    Args:
        rings: Traced ones, each of which encloses a pixel.
        image: `(height, width, channels)` values, for the intensities.
        spacing: `(x, y)`, for the axes.
    """
    runs = pixel_runs(rings)
    owners, rows, starts, stops = runs.T
    counts = np.bincount(owners, stops - starts)
    height, width = rings.shape
    at_border = (rows == 0) | (rows == height - 1) | (starts == 0) | (stops == width)
    shape = {
        "pixels": counts.astype(np.int64),
        **_ellipse(runs, counts, spacing),
        "solidity": counts / _pixels_in_hulls(runs, rings.shape),
        "touches_border": np.bincount(owners, at_border) > 0,
    }
    return shape | _intensities(runs, counts, image)


def _ellipse(runs: np.ndarray, counts: np.ndarray, spacing: tuple[float, ...]) -> dict[str, np.ndarray]:
    """The ellipse with the same second moments."""
    owners, rows, starts, stops = runs.T
    lengths = stops - starts

    def mean(per_run: np.ndarray) -> np.ndarray:
        return np.bincount(owners, lengths * per_run) / counts

    x, y = (middle - mean(middle)[owners] for middle in ((starts + stops - 1) / 2, rows))
    within_run = (lengths**2 - 1) / 12  # the variance of so many whole numbers in a row
    xx, yy = mean(x * x + within_run) * spacing[0] ** 2, mean(y * y) * spacing[1] ** 2
    reach = np.hypot((xx - yy) / 2, mean(x * y) * spacing[0] * spacing[1])
    larger, smaller = (xx + yy) / 2 + reach, np.maximum((xx + yy) / 2 - reach, 0)
    flatness = np.divide(smaller, larger, out=np.ones_like(larger), where=larger > 0)
    return {
        "axis_major": 4 * np.sqrt(larger),
        "axis_minor": 4 * np.sqrt(smaller),
        "eccentricity": np.sqrt(1 - flatness),
    }


def _pixels_in_hulls(runs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How many pixel centres lie in each object's convex hull, which passes through the middles of pixels' sides."""
    owners, rows, starts, stops = runs.T
    # In half pixels, so that OpenCV works in whole numbers: the three outer sides of each run's two ends.
    left, right, y = 2 * starts, 2 * (stops - 1), 2 * rows
    xs, ys = [left - 1, left, left, right, right, right + 1], [y, y - 1, y + 1, y - 1, y + 1, y]
    corners = np.stack([np.stack(xs, 1), np.stack(ys, 1)], -1).astype(np.int32).reshape(-1, 2)
    hulls = [cv2.convexHull(own) for own in np.split(corners, 6 * (np.flatnonzero(np.diff(owners)) + 1))]
    sizes = np.array([len(hull) for hull in hulls])
    offsets, points = np.append(0, np.cumsum(sizes)), np.concatenate(hulls)[:, 0] / 2
    middles = np.repeat(np.add.reduceat(points, offsets[:-1]) / sizes[:, None], sizes, 0)
    apart = Nesting(np.zeros(len(hulls), bool), np.full(len(hulls), -1))
    filled = pixel_runs(Rings(points + _ROOM * (points - middles), offsets, np.ones(len(hulls), int), shape, apart))
    return np.bincount(filled[:, 0], filled[:, 3] - filled[:, 2])


def values_in(runs: np.ndarray, counts: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sum, the least and the largest of each object's values in each channel. `counts` are its pixels."""
    _, rows, starts, stops = runs.T
    lengths = stops - starts
    columns = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    values = image[np.repeat(rows, lengths), columns]
    firsts = (np.cumsum(counts) - counts).astype(np.intp)
    sums = np.add.reduceat(values, firsts, dtype=np.float64)
    return sums, np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)


def _intensities(runs: np.ndarray, counts: np.ndarray, image: np.ndarray) -> dict[str, np.ndarray]:
    sums, least, most = values_in(runs, counts, image)
    statistics = sums / counts[:, None], least, most, sums
    values_in_order = (statistic[:, channel] for channel in range(image.shape[-1]) for statistic in statistics)
    return dict(zip(intensity_columns(image.shape[-1]), values_in_order, strict=True))


def intensity_columns(channels: int) -> list[str]:
    """The names of the intensity measurements of an image with so many channels."""
    return [f"intensity_{name}_{channel}" for channel in range(channels) for name in ("mean", "min", "max", "sum")]
