"""The EXIF and TIFF orientation tag. Viewers and kzoo turn a picture by it; ImageJ and QuPath do not."""

from collections.abc import Sequence

import numpy as np

# After any transposition, the axes of `(slices, height, width)` that each orientation flips.
_FLIPS = {2: (2,), 3: (1, 2), 4: (1,), 6: (2,), 7: (1, 2), 8: (1,)}


def valid_orientation(tag: object) -> int:
    """The tag's value, or 1 (upright) for the 0 and other nonsense that some cameras write."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1


def as_displayed(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an orientation to `(slices, height, width, ...)`."""
    return np.flip(pixels.swapaxes(1, 2) if orientation >= 5 else pixels, _FLIPS.get(orientation, ()))


def as_in_file(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes `as_displayed`."""
    pixels = np.flip(pixels, _FLIPS.get(orientation, ()))
    return pixels.swapaxes(1, 2) if orientation >= 5 else pixels


def ring_as_in_file(ring: np.ndarray, shape: Sequence[int], orientation: int) -> np.ndarray:
    """Moves `(x, y)` points on the displayed picture, of this height and width, onto the file's own pixels."""
    x, y = ring.T
    flips, is_transposed = _FLIPS.get(orientation, ()), orientation >= 5
    x = shape[1] - 1 - x if 2 in flips else x
    y = shape[0] - 1 - y if 1 in flips else y
    moved = np.column_stack([y, x] if is_transposed else [x, y])
    is_mirrored = (len(flips) + is_transposed) % 2 == 1
    return moved[::-1] if is_mirrored else moved  # a mirror would reverse the winding


def turned_spacing(spacing: tuple[float, ...] | None, orientation: int) -> tuple[float, ...] | None:
    """The displayed picture's spacing from the file's, or the file's from the displayed picture's."""
    return (spacing[1], spacing[0], *spacing[2:]) if spacing and orientation >= 5 else spacing
