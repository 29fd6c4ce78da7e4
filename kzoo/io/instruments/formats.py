"""Which library reads which suffix, and the inputs that one file holds."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from kzoo.core.errors import InputError, naming_extra
from kzoo.io.file_sets import FileSet
from kzoo.io.instruments.image import OpenImage

# Each suffix's module here, and the extra that installs its library.
_READERS = {
    ".svs": ("tiff_slides", "slides"),
    ".ome.zarr": ("ome_zarr", "slides"),
    ".zarr": ("ome_zarr", "slides"),
    ".czi": ("zeiss", "czi"),
    ".nd2": ("nikon", "nd2"),
    ".lif": ("leica", "lif"),
} | dict.fromkeys((".nrrd", ".nhdr", ".mha", ".mhd"), ("itk", "itk"))
SUFFIXES = tuple(_READERS)
_DATA_FILE = re.compile(rb"(?im)^(?:ElementDataFile\s*=|data ?file:)\s*(.*?)\s*$")
_HEADER_BYTES = 2**20


def is_zarr(path: Path) -> bool:
    """Whether a folder is one input, or a plate of them, rather than a folder to search."""
    return path.suffix.lower() == ".zarr" and path.is_dir()


def sets_in(path: Path) -> list[FileSet]:
    """An input for each scene, well or time. Their `frames` tell `open_image` which."""
    with reading(path):
        reader = _reader(path)
        places = reader.images_in(path) if path.is_dir() else {path: ""}
        files = _data_files(path) if reader.__name__.endswith("itk") else ()
        sets = [
            FileSet((place, *files), "_".join(filter(None, (name, label))), part)
            for place, name in places.items()
            for part, label in reader.parts(place).items()
        ]
    if not sets:
        raise InputError(f"{path}: holds no image")
    return sets if len(sets) > 1 else [FileSet(sets[0].files, "", sets[0].frames)]


@contextmanager
def open_image(path: Path, part: tuple[int, ...] | None) -> Iterator[OpenImage]:
    """One part of a file, or its only one."""
    if part is None and path.suffix.lower() in SUFFIXES:
        if len(sets := sets_in(path)) > 1:
            raise InputError(f"{path}: holds {len(sets)} scenes or times, where one image is needed")
        path, part = sets[0].files[0], sets[0].frames
    with _reader(path).opened(path, part or ()) as image:
        yield image


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Names the file in whatever goes wrong. Each decoder has errors of its own, and none of them does that."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise InputError(f"{name}: cannot be read: {cause}") from error


def _reader(path: Path) -> ModuleType:
    module, extra = _READERS.get(".zarr" if path.is_dir() else path.suffix.lower(), _READERS[".svs"])
    with naming_extra(extra, f"{path}: reading it"):
        return importlib.import_module(f"kzoo.io.instruments.{module}")


def _data_files(path: Path) -> tuple[Path, ...]:
    """The file that a header's pixels are in, if that is another. ITK would follow the name anywhere."""
    with path.open("rb") as file:
        found = _DATA_FILE.search(file.read(_HEADER_BYTES))
    if not found or found[1].upper() == b"LOCAL":
        return ()
    name = found[1].decode(errors="replace").removeprefix("./")
    if Path(name).name != name or not (path.parent / name).is_file():
        raise InputError(f"{path}: its pixels must be in one file beside it, but it names {name!r}")
    return (path.parent / name,)
