"""Finds the images, volumes and masks among files and folders, without decoding them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from kzoo.errors import InputError, listing
from kzoo.io.atomic import AnyPath
from kzoo.io.pictures import SUFFIXES as PICTURE_SUFFIXES

TIFF_SUFFIXES = (".ome.tiff", ".ome.tif", ".tiff", ".tif", ".btf")
NIFTI_SUFFIXES = (".nii.gz", ".nii")
_IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *TIFF_SUFFIXES, *NIFTI_SUFFIXES)
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_MASK_ENDING = re.compile(r"([_\-. ](mask|segmentation|seg|lesion|label|gt)|-d)$", re.IGNORECASE)
MASK_FOLDERS = frozenset({"mask", "masks", "label", "labels", "labelstr", "labelsts", "annotations", "gt"})
IMAGE_FOLDERS = frozenset({"image", "images", "imagestr", "imagests", "img", "imgs"})
OUTPUT_MARKER = ".kzoo"  # in a folder that kzoo wrote, which is never searched for inputs

# For each of a model's channels: its index in the file, or the ending of the name of the file that holds it.
Channels: TypeAlias = Mapping[str, int | str]


@dataclass(frozen=True)
class Source:
    """One case on disk: a file, the files of a DICOM series, or a source for each channel.

    Attributes:
        name: Its path below the folder it was found in, without the suffix.
    """

    name: PurePosixPath
    files: tuple[Path, ...]
    parts: Mapping[str, "Source"] = field(default_factory=dict, hash=False)
    problem: str | None = None

    def __str__(self) -> str:
        return str(self.files[0] if len(self.files) == 1 else self.files[0].parent / self.name.name)

    @property
    def is_in_mask_folder(self) -> bool:
        return any(self._role(folder) in MASK_FOLDERS for folder in self.name.parent.parts)

    def _role(self, folder: str) -> str:
        """A folder's name for comparing. PH2 keeps a case's files in `CASE_Dermoscopic_Image` and `CASE_lesion`."""
        name, case = folder.casefold(), _MASK_ENDING.sub("", self.name.name).casefold()
        return {f"{case}_dermoscopic_image": "images", f"{case}_lesion": "masks"}.get(name, name)

    @property
    def case(self) -> PurePosixPath:
        """Its name without `images/` and `masks/`, as written."""
        folders = (part for part in self.name.parent.parts if self._role(part) not in MASK_FOLDERS | IMAGE_FOLDERS)
        return PurePosixPath(*folders, self.name.name)

    @property
    def key(self) -> str:
        """Its case, as it is compared with a partner's."""
        return folded(str(self.case))

    @property
    def key_as_mask(self) -> str:
        return _MASK_ENDING.sub("", self.key)


def folded(name: str) -> str:
    """A name as file systems that ignore case and Unicode form compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def suffix_of(path: Path) -> str:
    """The known suffix that the name ends in, in lower case, or ""."""
    return next((known for known in (*_IMAGE_SUFFIXES, *_DICOM_SUFFIXES) if path.name.lower().endswith(known)), "")


def source_of(path: Path, folder: PurePosixPath = PurePosixPath()) -> Source:  # noqa: B008
    return Source(folder / path.name[: len(path.name) - len(suffix_of(path))], (path,))


def find_sources(inputs: Iterable[AnyPath], channels: Channels | None = None) -> list[Source]:
    """The images and volumes in files and folders, leaving out masks that lie with their images.

    With several inputs, each folder's name starts the names of what it holds.
    """
    paths = list(dict.fromkeys(Path(path) for path in inputs))
    found: list[Source] = []
    for path in paths:
        if path.is_dir():
            prefix = PurePosixPath(path.resolve().name if len(paths) > 1 else "")
            found += split_masks(join_channels(list(walk(path, prefix)), channels))[0]
    files = [path for path in paths if not path.is_dir()]
    return found + split_masks(join_channels(_sources_among(files, PurePosixPath()), channels))[0]


def walk(root: Path, prefix: PurePosixPath = PurePosixPath()) -> Iterator[Source]:  # noqa: B008
    """Every source below a folder, in natural order. Hidden files and kzoo's own outputs are passed over."""
    seen = set()
    for name, folders, files in os.walk(root, followlinks=True, onerror=_refuse_folder):
        folder = Path(name)
        if folder.resolve() in seen or (folder != root and OUTPUT_MARKER in (*files, *folders)):
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted((sub for sub in folders if not sub.startswith((".", "__MACOSX"))), key=natural_order)
        paths = [folder / file for file in sorted(files, key=natural_order) if not file.startswith(".")]
        images = [path for path in paths if suffix_of(path) or _has_dicom_mark(path)]
        yield from _sources_among(images, prefix / folder.relative_to(root).as_posix())


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}") from error


def natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _has_dicom_mark(path: Path) -> bool:
    """Scanners name files freely, so those are known by their first bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _sources_among(paths: list[Path], folder: PurePosixPath) -> list[Source]:
    dicom = {path for path in paths if suffix_of(path) not in _IMAGE_SUFFIXES and _has_dicom_mark(path)}
    sources = [source_of(path, folder) for path in paths if path not in dicom]
    if dicom:
        from kzoo.io.dicom import group_series

        series = group_series(sorted(dicom))
        for files in series:
            if len(files) == 1:
                sources.append(source_of(files[0], folder))
            elif len(series) == 1:
                sources.append(Source(folder if folder.name else folder / files[0].resolve().parent.name, files))
            else:
                sources.append(Source(folder / f"series-{source_of(files[0]).name}", files))
    return sources


def split_masks(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Images and masks. A name that only ends like a mask's is an image unless its own image is there."""
    keys = {source.key for source in sources if not source.is_in_mask_folder}
    images: list[Source] = []
    masks: list[Source] = []
    for source in sources:
        is_beside_image = source.key_as_mask != source.key and source.key_as_mask in keys
        (masks if source.is_in_mask_folder or is_beside_image else images).append(source)
    return images, masks


def join_channels(sources: list[Source], channels: Channels | None) -> list[Source]:
    """Merges files whose names differ only in the channels' endings. Masks stay; other files are dropped."""
    endings = {
        name: source_of(Path(what)).name.name for name, what in (channels or {}).items() if isinstance(what, str)
    }
    if not endings:
        return sources
    cases: dict[PurePosixPath, list[tuple[str, Source]]] = defaultdict(list)
    joined = []
    for source in sources:
        stem = source.name.name
        fitting = [name for name, ending in endings.items() if stem.lower().endswith(ending.lower())]
        if fitting and not source.is_in_mask_folder:
            channel = max(fitting, key=lambda name: len(endings[name]))
            cases[source.name.parent / stem[: -len(endings[channel])].rstrip("_-. ")].append((channel, source))
        elif source.is_in_mask_folder or source.key_as_mask != source.key:
            joined.append(source)
        elif _MASK_ENDING.fullmatch(f"_{stem}") and source.name.parent.name:
            joined.append(replace(source, name=source.name.parent.with_name(f"{source.name.parent.name}_mask")))
    for name, parts in cases.items():
        files = tuple(file for _, part in parts for file in part.files)
        whole = sorted(channel for channel, _ in parts) == sorted(endings)
        problem = f"needs one file for each of {listing(endings)}, but has {listing(part for _, part in parts)}"
        name = name if name.name else parts[0][1].name
        joined.append(Source(name, files, dict(parts), None if whole else problem))
    return joined
