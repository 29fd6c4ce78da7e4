"""NRRD and MetaImage, through SimpleITK."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from kzoo.io.affines import LPS_TO_RAS, spacing_of
from kzoo.io.instruments.image import Level, OpenImage, numbered_parts
from kzoo.io.scan import Scan

_UNITS = re.compile(rb'(?m)^(?:space )?units:[\s"]*"([^"\s]+)"')
_HEADER_BYTES = 2**16
_MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3, "nm": 1e-6}


@dataclass(frozen=True)
class _Volume(OpenImage):
    affine: np.ndarray | None = None

    def scan(self, pixels: np.ndarray | None = None) -> Scan:
        return replace(super().scan(pixels), kind="itk", affine=self.affine)


def parts(path: Path) -> dict[tuple[int, ...], str]:
    """Each place along a fourth axis."""
    size = _header(path).GetSize()
    if len(size) > 4:
        raise ValueError(f"it has {len(size)} axes")
    return numbered_parts({"t": size[3] if len(size) == 4 else 1})


@contextmanager
def opened(path: Path, part: tuple[int, ...]) -> Iterator[OpenImage]:
    """Its lengths are millimetres, as ITK takes them, unless an NRRD names another unit or has none at all."""
    header = _header(path)
    size, axes = header.GetSize(), min(header.GetDimension(), 3)
    if len(size) == 4:
        header.SetExtractIndex([0, 0, 0, part[0]])
        header.SetExtractSize([*size[:3], 1])
    depth, channels = size[2] if axes == 3 else 1, header.GetNumberOfComponents()

    def read(rows: slice, columns: slice) -> np.ndarray:
        return SimpleITK.GetArrayFromImage(header.Execute()).reshape(depth, size[1], size[0], -1)[:, rows, columns]

    with path.open("rb") as file:  # ITK reads the units, but does not hand them on
        unit = _UNITS.search(file.read(_HEADER_BYTES).partition(b"\n\n")[0])
    scale = _MILLIMETRES.get(unit[1].decode(errors="replace"), 0) if unit else 1
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    is_placed = header.HasMetaDataKey("NRRD_space") or not is_nrrd
    spacing, affine = tuple(scale * step for step in header.GetSpacing()[:axes]), None
    if not scale or (not is_placed and set(header.GetSpacing()) == {1}):
        spacing = ()
    elif is_placed and axes == 3:
        directions = np.reshape(header.GetDirection(), (len(size), -1))[:3, :3]
        grid = np.column_stack([directions * spacing, scale * np.array(header.GetOrigin()[:3])])
        affine = LPS_TO_RAS @ np.vstack([grid, [0, 0, 0, 1]])
        spacing = spacing_of(affine)
    yield _Volume(str(path), [Level(size[1], size[0], read)], depth, channels, spacing=spacing or None, affine=affine)


def _header(path: Path) -> Any:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower() in (".nrrd", ".nhdr") else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader
