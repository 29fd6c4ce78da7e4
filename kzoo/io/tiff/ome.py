"""OME-TIFF metadata, which may lie in another file and may spread one image over many."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile


@dataclass(frozen=True)
class Ome:
    """The images that one OME-TIFF file holds all or part of.

    Attributes:
        root: The OME element, with those images alone. Each plane in another file has that file's full path.
        members: The other files that hold their planes, whether or not those are there.
        outside: The names of members in other folders, which are never opened.
        companion: The file that the metadata came from, if that is another one.
    """

    root: Element
    members: tuple[Path, ...]
    outside: tuple[str, ...]
    companion: Path | None


def read_ome(path: Path, xml: str | None) -> Ome | None:
    """What a file's OME-XML says, or None if it describes no image in this file, which is then plain pages."""
    root = _parsed(xml)
    if root is None:
        return None
    own_id, companion = root.get("UUID"), None
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        name = pointer.get("MetadataFile", "")
        companion = path.parent / name
        root = _parsed(_xml_in(companion)) if _is_beside(name) and companion.is_file() else None
        if root is None:
            return None
    _unlink_own_planes(root, path.name, own_id, may_be_renamed=companion is None)
    names = _keep_own_images(root)
    if root.find("{*}Image") is None:
        return None
    # tifffile opens whatever the XML names, so the names it sees are full paths of files beside this one.
    root.attrib.pop("UUID", None)
    for link in root.iterfind(".//{*}TiffData/{*}UUID"):
        link.text = str((path.parent / _name_in(link)).absolute())
        link.set("FileName", link.text)
    members = tuple(path.parent / name for name in names if _is_beside(name))
    return Ome(root, members, tuple(name for name in names if not _is_beside(name)), companion)


def _parsed(xml: str | bytes | None) -> Element | None:
    """The root of some XML, or None if it is not XML."""
    try:
        return ElementTree.fromstring(xml) if xml else None
    except ElementTree.ParseError:
        return None


def _xml_in(companion: Path) -> str | bytes | None:
    """The metadata in a `.companion.ome` file, or in the one TIFF of a set that holds it."""
    if companion.suffix.lower() in (".ome", ".xml"):
        return companion.read_bytes()
    with tifffile.TiffFile(companion) as tiff:
        return tiff.ome_metadata


def _is_beside(name: str) -> bool:
    """Whether a name from a file's metadata stays in that file's folder, on any system."""
    return name not in ("", "..") and "/" not in name and "\\" not in name


def _name_in(link: Element) -> str:
    """The file that a plane's UUID element names."""
    return (link.get("FileName") or link.text or "").removeprefix("./")


def _unlink_own_planes(root: Element, name: str, own_id: str | None, may_be_renamed: bool) -> None:
    """Removes each link that leads back to this file, under its present name or an earlier one."""
    links = [(plane, link) for plane in root.iterfind(".//{*}TiffData") for link in plane.iterfind("{*}UUID")]
    own_names = {_name_in(link) for _, link in links if own_id and link.text == own_id}
    all_names = {_name_in(link) for _, link in links}
    if name in all_names:
        own_names = {name}
    elif not own_names and may_be_renamed and len(all_names) == 1:
        own_names = all_names
    for plane, link in links:
        if _name_in(link) in own_names:
            plane.remove(link)


def _keep_own_images(root: Element) -> list[str]:
    """Removes images that share no file with this one, such as other wells, and names the others' files."""
    files = {
        image: [_file_of(plane) for plane in image.iterfind(".//{*}TiffData")] for image in root.iterfind("{*}Image")
    }
    names: dict[str | None, None] = {None: None}  # an ordered set, in which None is this file
    while linked := [image for image in files if any(name in names for name in files[image])]:
        for image in linked:
            names |= dict.fromkeys(files.pop(image))
    for image in files:
        root.remove(image)
    return [name for name in names if name is not None]


def _file_of(plane: Element) -> str | None:
    """The other file that holds a TiffData element's planes, or None."""
    link = plane.find("{*}UUID")
    return None if link is None else _name_in(link)
