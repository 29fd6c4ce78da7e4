"""Decides which of a folder's DICOM files make up each input, and which are passed over."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from kzoo.io.dicom.files import DicomFile, open_dicom
from kzoo.io.dicom.frames import Frame, frames_of
from kzoo.io.dicom.headers import image_type, number, numbers, why_not_a_scan
from kzoo.io.dicom.repeats import grouped, split_repeats
from kzoo.io.file_sets import FileSet, FileSets

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_PERPENDICULAR = 0.02  # the cosine between two normals


@dataclass(frozen=True)
class _Identity:
    """Which study and series a file says that it belongs to, and which of their images it is.

    Attributes:
        series: Shared by files that may be stacked. Empty for one that stands alone.
    """

    study: str | None
    series: str
    instance: Hashable
    is_placed: bool


@dataclass(frozen=True)
class _Stack:
    """Frames that can be read together.

    Attributes:
        aside: Why it is not an input, unless the folder has nothing better.
    """

    frames: list[Frame]
    label: str = ""
    aside: str | None = None


def sort_files(paths: Sequence[Path]) -> FileSets:
    """Every file ends up in an input or among those passed over."""
    files: dict[Path, list[Frame]] = {}
    identities: dict[Path, _Identity] = {}
    passed_over: dict[Path, str] = {}
    unreadable = []
    for path in paths:
        try:
            file = open_dicom(path)
            if reason := why_not_a_scan(file.header):
                passed_over[path] = reason
                continue
            own = frames_of(file)
            identities[path], files[path] = _identity_of(own), own
        except Exception:  # reading it alone will name it and the cause
            unreadable.append(FileSet((path,)))
    passed_over |= _copies(files, identities)
    scanned_studies = {identity.study for identity in identities.values() if identity.is_placed}
    stacks: list[_Stack] = []
    originals = [path for path in files if path not in passed_over]
    for members in grouped(originals, lambda path: identities[path].series or path).values():
        frames = [frame for path in members for frame in files[path]]
        try:
            stacks += _stacks(frames, scanned_studies)
        except Exception:  # pydicom finds a damaged element only when it is asked for. Reading will name the cause
            stacks.append(_Stack(frames))
    inputs = [stack for stack in stacks if not stack.aside] or stacks
    taken = {frame.file.path for stack in inputs for frame in stack.frames}
    for stack in stacks:
        if stack.aside:
            passed_over |= {frame.file.path: stack.aside for frame in stack.frames if frame.file.path not in taken}
    sets = [_file_set(stack, files, is_alone=len(inputs) == 1) for stack in inputs]
    return FileSets(sorted(sets + unreadable, key=lambda found: found.files[0]), passed_over)


def _identity_of(frames: list[Frame]) -> _Identity:
    """Of one file. A multi-frame file stands alone unless it says that it is a part, as does an unplaced image."""
    header, is_placed = frames[0].header, frames[0].position is not None
    study = header.get("StudyInstanceUID") and str(header.StudyInstanceUID)
    if len(frames) > 1:
        series = str(header.get("ConcatenationUID") or "")
    else:
        series = f"{study}/{header.get('SeriesInstanceUID')}" if is_placed else ""
    position = numbers(header, "ImagePositionPatient")
    instance = (header.get("SOPInstanceUID"), header.get("SeriesInstanceUID"), number(header, "InstanceNumber"))
    return _Identity(study, series, (*map(str, instance), *(() if position is None else position)), is_placed)


def _copies(files: dict[Path, list[Frame]], identities: dict[Path, _Identity]) -> dict[Path, str]:
    """Files that repeat another's identity and pixels. Some anonymisers give every file one identity."""
    copies: dict[Path, str] = {}
    for namesakes in grouped(files, identities.get).values():
        if len(namesakes) > 1:
            for alike in grouped(namesakes, lambda path: _digest(files[path][0].file)).values():
                original = min(alike, key=lambda path: len(path.name))
                copies |= {path: f"copied: its original is {original.name}" for path in alike if path != original}
    return copies


def _digest(file: DicomFile) -> Hashable:
    """Of the pixels alone, because each transfer of a file rewrites its file meta."""
    try:
        return hashlib.sha256(file.with_pixels().PixelData).digest()
    except Exception:  # reading it will name the cause
        return file.path


def _stacks(frames: list[Frame], scanned_studies: set[str | None]) -> list[_Stack]:
    """One series' frames, split by orientation and then wherever positions repeat."""
    planes: list[list[Frame]] = []
    for frame in frames:
        plane = next((plane for plane in planes if _belong_together(plane[0], frame)), None)
        if plane is None:
            planes.append([frame])
        else:
            plane.append(frame)
    asides = [_why_aside(plane, planes, scanned_studies) for plane in planes]
    stacks = []
    for count, (plane, aside) in enumerate(zip(planes, asides, strict=True), 1):
        is_the_series = len(planes) == 1 or (not aside and asides.count(None) == 1)
        prefix = () if is_the_series else (f"plane-{count}",)
        stacks += [_Stack(part, "_".join(prefix + words), aside) for words, part in split_repeats(plane).items()]
    return stacks


def _belong_together(first: Frame, second: Frame) -> bool:
    """Whether two frames of a series can be slices of one volume."""
    return first.lies_like(second) and _is_localiser(first) == _is_localiser(second)


def _is_localiser(frame: Frame) -> bool:
    """By the file's own word."""
    return "LOCALIZER" in image_type(frame.header)


def _why_aside(plane: list[Frame], planes: list[list[Frame]], scanned_studies: set[str | None]) -> str | None:
    """Why the frames of one orientation only accompany a scan. MR localisers seldom say that they are."""
    first = plane[0]
    if _is_localiser(first):
        return "taken for a localiser: its image type says so"
    if len(plane) == 1 and len(planes) > 1:
        return "taken for a localiser: it differs from the rest of its series in orientation, spacing or size"
    normals = [other[0].directions[2] for other in planes if other[0].directions is not None]
    is_three_plane = len(normals) == 3 and all(abs(a @ b) < _PERPENDICULAR for a, b in combinations(normals, 2))
    if is_three_plane and 2 * len(plane) <= sum(map(len, planes)):
        return "taken for a localiser: its series has three perpendicular planes"
    is_capture = first.header.get("SOPClassUID") == _SECONDARY_CAPTURE and first.position is None
    if is_capture and first.header.get("StudyInstanceUID") in scanned_studies - {None, ""}:
        return "DICOM but not a scan: a screen capture, such as a dose report, beside its study's scan"
    return None


def _file_set(stack: _Stack, files: dict[Path, list[Frame]], is_alone: bool) -> FileSet:
    """`frames` counts through the set's files in turn."""
    paths = tuple(sorted({frame.file.path for frame in stack.frames}))
    held, taken = [frame for path in paths for frame in files[path]], set(stack.frames)
    frames = tuple(index for index, frame in enumerate(held) if frame in taken)
    return FileSet(paths, "" if is_alone else stack.label, None if len(frames) == len(held) else frames)
