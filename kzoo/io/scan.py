"""The one form that every image and volume is read into."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kzoo.core.errors import InputError
from kzoo.core.workers import reserve_memory

MAX_PIXELS = 2_000_000_000  # in one file or series, counting every slice
_MAX_SAMPLES = 4 * MAX_PIXELS
_GRID_TOLERANCE_MM = 0.05


def check_size(name: object, sides: Iterable[int], channels: int = 1) -> None:
    """Refuses an image from its header alone, before memory is taken for it. Large ones wait for their turn."""
    pixels = math.prod(int(side) for side in sides)
    if pixels > MAX_PIXELS or pixels * channels > _MAX_SAMPLES:
        raise InputError(
            f"{name}: {pixels:,} pixels of {channels} channels is past the limit of {MAX_PIXELS:,} pixels "
            f"({_MAX_SAMPLES:,} values). Crop it or split it. `kzoo segment` takes larger slides if they are tiled."
        )
    if pixels == 0:
        raise InputError(f"{name}: the image is empty")
    reserve_memory(pixels * (channels + 4))  # a byte for each value, and a float32 logit for each pixel


@dataclass(frozen=True, eq=False)
class Scan:
    """An image or a volume, on its source's own grid.

    Attributes:
        pixels: `(slices, height, width, channels)`, with the source's values. An image has one slice.
        name: What messages call it.
        kind: Where it came from. All but a picture's values are in a scanner's arbitrary units.
        spacing: Millimetres between pixel centres as `(x, y)` or `(x, y, z)`, where known.
        affine: From `(x, y, slice)` to RAS millimetres, where known.
        header: The NIfTI header, or each slice's DICOM header.
        lossy: Whether the file's compression changes values.
        files: The files that it was read from.
        has_stains: Whether the file says that its channels are separate images, rather than colours.
        channel_names: What the file calls its own channels, if anything.
        unpicked: The file's own channels, where `pixels` holds a choice of them.
        is_movie: Whether the first axis is time, or other separate pictures, rather than depth.
        orientation: The EXIF or TIFF orientation that was applied to the stored pixels.
        pages: Each slice's place, from 0, in the source's own order, where that is another order.
        slice_files: The file that holds each slice, where they are several.
        imagej_axes: The axes along which ImageJ lays out its pages, such as `"ZC"`, where the file tells it.
    """

    pixels: np.ndarray
    name: str = "the array"
    kind: Literal["picture", "nifti", "dicom", "itk"] = "picture"
    spacing: tuple[float, ...] | None = None
    affine: np.ndarray | None = None
    header: Any = None
    lossy: bool = False
    files: tuple[Path, ...] = ()
    is_movie: bool = False
    has_stains: bool = False
    channel_names: tuple[str, ...] = ()
    unpicked: np.ndarray | None = None
    orientation: int = 1
    pages: tuple[int, ...] | None = None
    slice_files: tuple[Path, ...] | None = None
    imagej_axes: str = ""

    @property
    def every_channel(self) -> np.ndarray:
        """The pixels with all of the file's channels."""
        return self.pixels if self.unpicked is None else self.unpicked

    @property
    def is_stack(self) -> bool:
        """Whether it has several slices or frames."""
        return len(self.pixels) > 1

    @property
    def is_volume(self) -> bool:
        """Whether its slices lie one behind another in space."""
        return self.is_stack and not self.is_movie

    @property
    def grid(self) -> tuple[int, ...]:
        """`(slices, height, width)`."""
        return self.pixels.shape[:3]

    def with_spacing(self, spacing: float | Sequence[float] | None) -> "Scan":
        """The same scan, with the user's spacing in place of the file's."""
        if spacing is None:
            return self
        steps = as_spacing(spacing)
        return replace(self, spacing=steps + (self.spacing or ())[len(steps) :])

    def refuse_to_replace(self, path: Path) -> None:
        """Raises if writing `path` would replace one of the scan's own files."""
        if path.exists() and any(file.exists() and path.samefile(file) for file in self.files):
            raise InputError(f"{path}: is the input itself. Save the result under another name.")

    def upright(self, array: np.ndarray) -> np.ndarray:
        """A view of a `(slices, height, width, ...)` array as axial slices, nose up, patient's left on the right."""
        order, flips = self._turn
        return np.flip(array.transpose(*order, *range(3, array.ndim)), flips)

    @property
    def upright_spacing(self) -> tuple[float, float] | None:
        """The millimetres between the rows and between the columns of `upright`, where known."""
        steps = dict(zip((2, 1, 0), self.spacing or (), strict=False))
        rows, columns = self._turn[0][1:]
        return (steps[rows], steps[columns]) if {rows, columns} <= steps.keys() else None

    @property
    def upright_depth(self) -> float | None:
        """The millimetres between the slices of `upright`, in a volume that states them."""
        return (
            self.spacing[2 - self._turn[0][0]] if self.is_volume and self.spacing and len(self.spacing) == 3 else None
        )

    @property
    def upright_sides(self) -> tuple[str, str] | None:
        """The patient's sides at the left and the right edge of `upright`, as letters, where known."""
        if self.affine is None or (
            self.kind == "nifti" and not (self.header["sform_code"] or self.header["qform_code"])
        ):
            return None
        order, flips = self._turn
        rightwards = self.affine[:3, 2 - order[2]] * (-1 if 2 in flips else 1)
        axis = int(np.abs(rightwards).argmax())
        low, high = "LPI"[axis], "RAS"[axis]
        return (low, high) if rightwards[axis] > 0 else (high, low)

    @property
    def upright_names(self) -> list[str]:
        """What each slice of `upright` is in the source: its file, or its place counted from 0."""
        (axis, *_), flips = self._turn
        if not self.is_stack:
            return [Path(self.name).name if self.files else ""]
        places = self.pages if axis == 0 and self.pages else range(self.grid[axis])
        names = [f"{'frame' if self.is_movie else ('slice', 'row', 'column')[axis]} {place}" for place in places]
        if axis == 0 and self.slice_files and len(set(self.slice_files)) == len(names):
            names = [file.name for file in self.slice_files]
        return names[::-1] if 0 in flips else names

    def from_upright(self, array: np.ndarray) -> np.ndarray:
        """Undoes `upright`."""
        order, flips = self._turn
        return np.flip(array, flips).transpose(*np.argsort(order), *range(3, array.ndim))

    def as_stored(self, array: np.ndarray) -> np.ndarray:
        """A `(slices, height, width, ...)` array as the format's own library would index it."""
        if self.kind == "nifti":
            return array.swapaxes(0, 2) if len(self.header.get_data_shape()) > 2 else array[0].swapaxes(0, 1)
        return array if self.is_stack else array[0]

    def on_grid_of(self, other: "Scan") -> np.ndarray:
        """These pixels in `other`'s storage order. Refuses two scans that do not share a grid."""
        located = self.affine is not None and other.affine is not None
        pixels = other.from_upright(self.upright(self.pixels)) if located else self.pixels
        if pixels.shape[:3] != other.grid:
            sizes = ("x".join(map(str, scan.grid[::-1][: 2 + scan.is_stack])) for scan in (self, other))
            raise InputError(f"{self.name} and {other.name} differ in size: {' against '.join(sizes)}")
        if located and not np.allclose(self._corners(), other._corners(), rtol=0, atol=_GRID_TOLERANCE_MM):
            raise InputError(f"{self.name} and {other.name} lie on different grids. Resample one onto the other first.")
        return pixels

    def _corners(self) -> np.ndarray:
        assert self.affine is not None
        indices = np.stack(np.meshgrid(*([0, side - 1] for side in self.grid), indexing="ij"), -1)
        return self.upright(indices[..., ::-1] @ self.affine[:3, :3].T + self.affine[:3, 3])

    @cached_property
    def _turn(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if self.affine is None:
            return (0, 1, 2), ()
        from nibabel.orientations import io_orientation

        world_axes, directions = io_orientation(self.affine)[::-1].T
        # Superior, posterior, left. A single slice stays in its plane, whichever that is, and so does a movie.
        in_space = (self.is_volume, self.grid[1] > 1, self.grid[2] > 1)
        order = sorted(range(3), key=lambda axis: (in_space[axis], -world_axes[axis]))
        backwards = [in_space[axis] and directions[axis] != (1 if world_axes[axis] == 2 else -1) for axis in order]
        return tuple(order), tuple(np.flatnonzero(backwards))


def as_spacing(spacing: float | Sequence[float]) -> tuple[float, ...]:
    """`(x, y)` or `(x, y, z)`, from those or from one number for both x and y."""
    steps = tuple(float(step) for step in np.ravel(spacing))
    if not 1 <= len(steps) <= 3 or not all(0 < step < math.inf for step in steps):
        raise InputError(f"`spacing` must be one to three positive numbers (x, y, z). Received: {spacing}")
    return steps * 2 if len(steps) == 1 else steps
