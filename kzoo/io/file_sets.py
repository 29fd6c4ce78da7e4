"""Files that together hold one image or volume, such as the slices of a DICOM series."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class FileSet:
    """One input.

    Attributes:
        label: What tells it from other inputs in the same files or series, such as `echo-2`.
        frames: Which frames of a multi-frame file it takes, if not all.
    """

    files: tuple[Path, ...]
    label: str = ""
    frames: tuple[int, ...] | None = None


@dataclass(frozen=True)
class FileSets:
    """The inputs among some files, and why each of the other files is not one."""

    sets: list[FileSet] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
