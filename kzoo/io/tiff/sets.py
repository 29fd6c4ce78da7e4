"""Finds the TIFF files that belong to one image."""

from collections.abc import Sequence
from pathlib import Path

from kzoo.io.file_sets import FileSet, FileSets


def find_tiff_sets(paths: Sequence[Path]) -> FileSets:
    """The images among some TIFF files. Each set starts with one of `paths`, from which it is read."""
    sets: list[FileSet] = []
    taken: set[Path] = set()
    for path in paths:
        if path not in taken:
            sets.append(FileSet(tuple(dict.fromkeys([path, *_partners(path)]))))
            taken.update(sets[-1].files)
    return FileSets(sets)


def _partners(path: Path) -> list[Path]:
    """The other files of a multi-file OME-TIFF that are there. Reading names those that are not."""
    import tifffile

    from kzoo.io.tiff.ome import read_ome

    if not path.is_file():
        return []
    try:
        with tifffile.TiffFile(path) as tiff:
            ome = read_ome(path, tiff.ome_metadata)
    except Exception:  # a damaged file stays an input, so that reading it says what is wrong
        return []
    return [file for file in (*ome.members, ome.companion) if file and file.is_file()] if ome else []
