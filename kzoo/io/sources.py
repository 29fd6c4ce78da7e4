"""Finds the images, volumes and masks among files and folders, and says why each other file is passed over."""

import errno
import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, listing
from kzoo.io.dicom.sets import find_dicom_sets, is_dicom
from kzoo.io.file_sets import FileSet
from kzoo.io.instruments.formats import SUFFIXES as INSTRUMENT_SUFFIXES
from kzoo.io.instruments.formats import is_zarr, open_image, sets_in
from kzoo.io.pictures import SUFFIXES as PICTURE_SUFFIXES
from kzoo.io.texture import is_plainly_image, is_plainly_mask
from kzoo.io.tiff.sets import find_tiff_sets

TIFF_SUFFIXES = (".ome.tiff", ".ome.tif", ".tiff", ".tif", ".btf")
NIFTI_SUFFIXES = (".nii.gz", ".nii")
_IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *TIFF_SUFFIXES, *NIFTI_SUFFIXES, *INSTRUMENT_SUFFIXES)
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_MASK_ENDING = re.compile(r"([_\-. ](masks?|segmentation|seg|lesion|label|gt)|-d)$", re.IGNORECASE)
_LAST_WORD = re.compile(r"[^_\-. /]*$")
MASK_FOLDERS = frozenset({"mask", "masks", "label", "labels", "labelstr", "labelsts", "annotations", "gt"})
IMAGE_FOLDERS = frozenset({"image", "images", "imagestr", "imagests", "img", "imgs"})
_HIDDEN = (".", "__MACOSX")
_LOOP = "linked to itself"
OUTPUT_MARKER = ".kzoo"  # in a folder that kzoo wrote, which is never searched for inputs

# For each of a model's channels: its index or name in the file, or the ending of the name of the file that holds it.
type Channels = Mapping[str, int | str]
# Each file or folder that is not an input, and why. What comes before a colon is the kind of reason.
type PassedOver = dict[Path, str]
TAKEN_FOR_MASK = "taken for a mask"


@dataclass(frozen=True)
class Source:
    """One case on disk: a file, the files of a DICOM series, or a source for each channel.

    Attributes:
        name: Its path below the folder it was found in, without the suffix.
        parts: Each channel's own source, where channels are in separate files.
        problem: Why it cannot be read, where that is known from the names alone.
        frames: Which frames of a multi-frame file it takes, if not all; or which scene and time.
    """

    name: PurePosixPath
    files: tuple[Path, ...]
    parts: Mapping[str, "Source"] = field(default_factory=dict, hash=False)
    problem: str | None = None
    frames: tuple[int, ...] | None = None

    def __str__(self) -> str:
        if self.is_instruments and not self.parts:
            is_whole = self.files[0].is_dir() or self.files[0].stem == self.name.name
            return (
                str(self.files[0]) if is_whole and not any(self.frames or ()) else f"{self.files[0]} ({self.name.name})"
            )
        return str(self.files[0] if len(self.files) == 1 else self.files[0].parent / self.name.name)

    @cached_property
    def is_instruments(self) -> bool:
        """Whether it is in one of the formats of `kzoo.io.instruments`."""
        return suffix_of(self.files[0]) in INSTRUMENT_SUFFIXES or self.files[0].is_dir()

    def channel_names(self) -> tuple[str, ...]:
        """What the file calls its channels, from its header."""
        with suppress(Exception):  # reading it will say what is wrong
            if self.is_instruments:
                with open_image(self.files[0], self.frames) as image:
                    return image.channel_names
            if suffix_of(self.files[0]) in TIFF_SUFFIXES:
                from kzoo.io.tiff.reading import glance

                return glance(self.files[0]).channel_names
        return ()

    @cached_property
    def is_in_mask_folder(self) -> bool:
        """Whether it lies below a folder such as `masks/`."""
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

    @cached_property
    def key(self) -> str:
        """Its case, as it is compared with a partner's."""
        return folded(str(self.case))

    @cached_property
    def key_as_mask(self) -> str:
        """The key of the image whose mask it would be."""
        return _MASK_ENDING.sub("", self.key)


@dataclass(frozen=True)
class Found:
    """The inputs among some files and folders, and why each other file is not one."""

    sources: list[Source]
    passed_over: PassedOver


def folded(name: str) -> str:
    """A name as file systems that ignore case and Unicode form compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def suffix_of(path: Path) -> str:
    """The known suffix that the name ends in, in lower case, or ""."""
    return next((known for known in (*_IMAGE_SUFFIXES, *DICOM_SUFFIXES) if path.name.lower().endswith(known)), "")


def source_of(path: Path, folder: PurePosixPath = PurePosixPath()) -> Source:  # noqa: B008
    """One file as a source, named without its suffix."""
    return Source(folder / path.name[: len(path.name) - len(suffix_of(path))], (path,))


def find_sources(inputs: Iterable[AnyPath], channels: Channels | None = None) -> list[Source]:
    """The images and volumes in files and folders, leaving out masks that lie with their images.

    With several inputs, each folder's name starts the names of what it holds.
    """
    return search(inputs, channels, masks="by name").sources


def search(
    inputs: Iterable[AnyPath],
    channels: Channels | None = None,
    masks: Literal["by name", "by content", "none"] = "by content",
) -> Found:
    """The images and volumes in files and folders, and all that is passed over.

    Args:
        inputs: Files and folders. With several, each folder's name starts the names of what it holds.
        channels: Where these are endings of names, the files of one case are joined.
        masks: Which files are left out as masks. "by name" takes all that are named like one. "by content"
            also looks inside such files, and spares those that are among `inputs` themselves.
    """
    paths = list(dict.fromkeys(Path(path) for path in inputs))
    passed_over: PassedOver = {}
    sources: list[Source] = []
    folders = [path for path in paths if path.is_dir() and not is_zarr(path)]
    for folder in folders:
        prefix = PurePosixPath(folder.resolve().name if len(paths) > 1 else "")
        sources += _images_among(list(walk(folder, prefix, passed_over)), channels, masks, passed_over)
    passed_over |= {path: _LOOP for path in paths if _is_loop(path)}
    files = [path for path in paths if path not in folders and not _is_loop(path)]
    named = _sources_among(files, PurePosixPath(), passed_over)
    sources += _images_among(named, channels, masks if masks == "by name" else "none", passed_over)
    used = {file for source in sources for file in source.files}
    return Found(sources, {path: reason for path, reason in passed_over.items() if path not in used})


def _images_among(
    sources: list[Source], channels: Channels | None, masks: str, passed_over: PassedOver
) -> list[Source]:
    sources = join_channels(sources, channels, passed_over, has_masks=masks != "none")
    if masks == "none":
        return sources
    images, left_out = split_masks(sources)
    # With a file for each channel, a lone file could not be segmented whatever it shows.
    if masks == "by content" and not _endings(channels):
        left_out = [mask for mask in left_out if not is_plainly_image(mask.files[0])]
        left_out += [mask for mask in _named_like_labels(images) if is_plainly_mask(mask.files[0])]
    partners, taken = {image.key: image for image in images}, set(left_out)
    for mask in left_out:
        image = next((partners[key] for key in (mask.key_as_mask, mask.key) if key in partners), mask)
        evidence = "it is named like one" if image is mask else f"its image is {image}"
        passed_over.update(dict.fromkeys(mask.files, f"{TAKEN_FOR_MASK}: {evidence}"))
    return [source for source in sources if source not in taken]


def _named_like_labels(sources: list[Source]) -> list[Source]:
    """Those with a mask's ending where another has a sequence's: `a_seg` beside `a_flair`, or `seg` beside `t1`."""
    labels = dict.fromkeys(source for source in sources if _MASK_ENDING.search(f"_{source.name.name}"))
    cases = {_LAST_WORD.sub("", source.key) for source in sources if source not in labels} if labels else set()
    return [source for source in labels if _LAST_WORD.sub("", source.key) in cases]


def describe_passed_over(passed_over: PassedOver) -> str:
    """A few lines for the terminal: the count of each kind, and its first names."""
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path, reason in passed_over.items():
        kinds[reason.partition(":")[0]].append(path)
    lines = (
        f"  {len(paths)} {kind}: {listing(paths, 3 if kind == TAKEN_FOR_MASK else 6)}" for kind, paths in kinds.items()
    )
    return "\n".join([f"Passed over {len(passed_over)}:", *lines])


def walk(
    root: Path,
    prefix: PurePosixPath = PurePosixPath(),  # noqa: B008
    passed_over: PassedOver | None = None,
) -> Iterator[Source]:
    """Every source below a folder, in natural order. All else, such as hidden files, is added to `passed_over`."""
    passed_over = {} if passed_over is None else passed_over
    seen = set()
    for name, folders, files in os.walk(root, followlinks=True, onerror=_refuse_folder):
        folder = Path(name)
        is_output = folder != root and OUTPUT_MARKER in (*files, *folders)
        if is_output or folder.resolve() in seen:
            passed_over[folder] = "written by kzoo" if is_output else "linked to a folder that is already searched"
            folders.clear()
            continue
        seen.add(folder.resolve())
        passed_over.update({folder / sub: "hidden" for sub in sorted(folders) if sub.startswith(_HIDDEN)})
        folders[:] = sorted((sub for sub in folders if not sub.startswith(_HIDDEN)), key=natural_order)
        images = [folder / sub for sub in folders if is_zarr(folder / sub)]
        folders[:] = [sub for sub in folders if folder / sub not in images]
        for path in (folder / file for file in sorted(files, key=natural_order)):
            if reason := _why_not_an_image(path):
                passed_over[path] = reason
            else:
                images.append(path)
        yield from _sources_among(images, prefix / folder.relative_to(root).as_posix(), passed_over)


def _why_not_an_image(path: Path) -> str | None:
    if path.name.startswith("."):
        return "hidden"
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return "not a plain file"
        return None if suffix_of(path) or is_dicom(path) else "in an unknown format"
    except OSError as error:
        if error.errno == errno.ELOOP:
            return _LOOP
        # An image that is out of reach stays an input, so that it counts as a failure.
        return None if suffix_of(path) else f"unreadable: {error.strerror}"


def _is_loop(path: Path) -> bool:
    return path.is_symlink() and _why_not_an_image(path) == _LOOP


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}") from error


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `slice2` before `slice10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _sources_among(paths: list[Path], folder: PurePosixPath, passed_over: PassedOver) -> list[Source]:
    suffixes = {path: suffix_of(path) for path in paths}
    dicom = {path for path in paths if suffixes[path] not in _IMAGE_SUFFIXES and path.is_file() and is_dicom(path)}
    tiffs = find_tiff_sets([path for path in paths if suffixes[path] in TIFF_SUFFIXES])
    passed_over.update(tiffs.passed_over)
    sets = {found.files[0]: found for found in tiffs.sets}
    sources = [
        replace(source_of(path, folder), files=sets[path].files) if path in sets else source_of(path, folder)
        for path in paths
        if path in sets or not (path in dicom or suffixes[path] in TIFF_SUFFIXES)
    ]
    sources = [part for whole in sources for part in (_parts_of(whole) if whole.is_instruments else [whole])]
    if dicom:
        series = find_dicom_sets(sorted(dicom))
        used = {file for found in series.sets for file in found.files}
        passed_over.update(dict.fromkeys(sorted(dicom - used), "DICOM but not an image") | series.passed_over)
        sources += [_dicom_source(found, folder, is_alone=len(series.sets) == 1) for found in series.sets]
    return sources


def _parts_of(whole: Source) -> list[Source]:
    """A source for each scene, well and time in a file."""
    try:
        sets = sets_in(whole.files[0])
    except InputError as error:
        return [replace(whole, problem=str(error).removeprefix(f"{whole.files[0]}: "))]
    names = (whole.name.with_name("_".join(filter(None, (whole.name.name, found.label)))) for found in sets)
    return [Source(name, found.files, frames=found.frames) for name, found in zip(names, sets, strict=True)]


def _dicom_source(found: FileSet, folder: PurePosixPath, is_alone: bool) -> Source:
    if len(found.files) == 1:
        name = source_of(found.files[0], folder).name
    elif is_alone:
        name = folder if folder.name else folder / found.files[0].resolve().parent.name
    else:
        name = folder / f"series-{source_of(found.files[0]).name}"
    name = name.with_name(f"{name.name}_{found.label}") if found.label else name
    return Source(name, found.files, frames=found.frames)


def split_masks(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Images and masks. A name that only ends like a mask's is an image unless its own image is there."""
    keys = {source.key for source in sources if not source.is_in_mask_folder}
    images: list[Source] = []
    masks: list[Source] = []
    for source in sources:
        is_beside_image = source.key_as_mask != source.key and source.key_as_mask in keys
        (masks if source.is_in_mask_folder or is_beside_image else images).append(source)
    return images, masks


def _endings(channels: Channels | None) -> dict[str, str]:
    return {name: source_of(Path(what)).name.name for name, what in (channels or {}).items() if isinstance(what, str)}


def join_channels(
    sources: list[Source], channels: Channels | None, passed_over: PassedOver | None = None, has_masks: bool = True
) -> list[Source]:
    """Merges files whose names differ only in the channels' endings. Masks stay, and the rest is passed over."""
    endings = _endings(channels)
    if not endings:
        return sources
    cases: dict[PurePosixPath, list[tuple[str, Source]]] = defaultdict(list)
    joined = []
    for source in sources:
        stem = source.name.name
        fitting = [name for name, ending in endings.items() if stem.lower().endswith(ending.lower())]
        own = {name.casefold() for name in source.channel_names()}
        if own >= {ending.casefold() for ending in endings.values()} or (len(own) > 1 and not fitting):
            joined.append(source)  # they are names of its own channels
        elif fitting and not (has_masks and source.is_in_mask_folder):
            channel = max(fitting, key=lambda name: len(endings[name]))
            cases[source.name.parent / stem[: -len(endings[channel])].rstrip("_-. ")].append((channel, source))
        elif has_masks and (source.is_in_mask_folder or source.key_as_mask != source.key):
            joined.append(source)
        elif has_masks and _MASK_ENDING.fullmatch(f"_{stem}") and source.name.parent.name:
            joined.append(replace(source, name=source.name.parent.with_name(f"{source.name.parent.name}_mask")))
        elif passed_over is not None:
            passed_over.update(dict.fromkeys(source.files, "with none of the endings in --channels"))
    for name, parts in cases.items():
        files = tuple(file for _, part in parts for file in part.files)
        whole = sorted(channel for channel, _ in parts) == sorted(endings)
        problem = f"needs one file for each of {listing(endings)}, but has {listing(part for _, part in parts)}"
        name = name if name.name else parts[0][1].name
        joined.append(Source(name, files, dict(parts), None if whole else problem))
    return joined
