"""Opens DICOM files: first the header alone, and the pixels once they are wanted."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset

# By whether the VR is implicit, and whether the bytes are little-endian.
_SYNTAX_OF_ENCODING: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_PREAMBLE_BYTES = 128


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file's header, and the offset at which it ends, so that it is not parsed again to reach the pixels."""

    path: Path
    header: Dataset
    header_end: int

    @property
    def syntax(self) -> uid.UID:
        """How the file is encoded and compressed."""
        return self.header.file_meta.TransferSyntaxUID

    def with_pixels(self) -> Dataset:
        """The whole data set. Its pixels are read but not decoded."""
        with _stream(self.path) as stream:
            if self.syntax == uid.DeflatedExplicitVRLittleEndian:  # the header is compressed with the pixels
                return dcmread(stream, force=True)
            stream.seek(self.header_end)
            is_implicit, is_little_endian = self.header.original_encoding
            rest = read_dataset(stream, bool(is_implicit), bool(is_little_endian))
        whole = copy_of(self.header)
        whole.update(rest)
        return whole


def open_dicom(path: Path) -> DicomFile:
    """Reads the header. One with no file meta is given the transfer syntax that its elements are written in."""
    with _stream(path) as stream:
        header = dcmread(stream, stop_before_pixels=True, force=True)
        if not header.file_meta.get("TransferSyntaxUID"):
            header.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[header.original_encoding]
        return DicomFile(path, header, stream.tell())


def copy_of(header: Dataset) -> Dataset:
    """A quick copy. It shares its elements with the original, so replace them and never change them."""
    copy = Dataset(dict(header.items()))
    is_implicit, is_little_endian = header.original_encoding
    copy.set_original_encoding(is_implicit, is_little_endian, header.original_character_set)
    copy.file_meta = header.file_meta
    return copy


def _stream(path: Path) -> BinaryIO:
    """pydicom reads a file that lacks both the preamble and the "DICM" after it, but not one that keeps the latter."""
    with path.open("rb") as file:
        start = file.read(_PREAMBLE_BYTES + 4)
    if start.startswith(b"DICM") and not start.endswith(b"DICM"):
        return io.BytesIO(bytes(_PREAMBLE_BYTES) + path.read_bytes())
    return path.open("rb")
