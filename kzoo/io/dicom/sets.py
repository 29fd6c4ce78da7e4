"""Finds DICOM files and sorts them into inputs. pydicom is imported only once there is one."""

import struct
from collections.abc import Sequence
from pathlib import Path

from kzoo.io.file_sets import FileSets

_START_BYTES = 512
_FIRST_GROUPS = (0x0002, 0x0008)  # the file meta, or without it the group that identifies the object
_HEADER_GROUPS = range(0x0002, 0x0029)  # up to the one that describes the pixels
_LONG_VRS = (b"OB", b"SQ", b"UN")  # those that can come first and have a four-byte length


def is_dicom(path: Path) -> bool:
    """Scanners name files freely, so those are known by their first bytes."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if b"DICM" in (start[128:132], start[:4]):
        return True
    return _starts_with_elements(start, "<") or _starts_with_elements(start, ">")


def _starts_with_elements(start: bytes, byte_order: str) -> bool:
    """Whether a file with no preamble opens with three data elements, each where the one before it ends."""
    offset, previous = 0, (0, 0)
    for groups in (_FIRST_GROUPS, _HEADER_GROUPS, _HEADER_GROUPS):
        if offset + 12 > len(start):
            return False
        group, element, vr, short_length, long_length = struct.unpack_from(f"{byte_order}HH2sHI", start, offset)
        if (group, element) <= previous or group not in groups:
            return False
        previous = (group, element)
        if vr in _LONG_VRS:
            offset += 12 + long_length
        elif vr.isalpha():
            offset += 8 + short_length
        else:  # implicit VR
            offset += 8 + struct.unpack_from(f"{byte_order}I", start, offset + 4)[0]
    return True


def find_dicom_sets(paths: Sequence[Path]) -> FileSets:
    """The images, volumes and movies among one folder's DICOM files, and why each other file is not one."""
    from kzoo.io.dicom.sorting import sort_files

    return sort_files(paths)
