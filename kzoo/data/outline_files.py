"""Finds the image that each file of outlines was drawn on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from kzoo.annotations.drawing import Drawing
from kzoo.annotations.reading import ReadDrawing, drawings_in_json, naming, read_drawing
from kzoo.annotations.yolo import class_names, is_yolo
from kzoo.core.errors import InputError
from kzoo.data.annotation import Annotation
from kzoo.io.dicom.sets import is_dicom
from kzoo.io.sources import DICOM_SUFFIXES, Source, folded, source_of, suffix_of

EDITORS_SUFFIXES = (".geojson", ".zip", ".roi")
_FOLDERS = frozenset({"roi", "rois", "roiset", "roisets", "outlines", "annotation", "geojson", "json", "labelme"})
_MARK = re.compile(r"^roi_?set[-_ ]|[-_ .](rois?|roi_?set|coco|points|rtstruct|annotations?|outlines?)$", re.IGNORECASE)


@dataclass
class Matching:
    """Outlines by their images.

    Attributes:
        lone: Those whose image was not found.
        missing: The same for a file that lists many images, of which others were found.
        used: The files that turned out to be outlines.
    """

    of_image: dict[Source, list[Annotation]] = field(default_factory=lambda: defaultdict(list))
    lone: list[Annotation] = field(default_factory=list)
    missing: list[Annotation] = field(default_factory=list)
    used: set[Path] = field(default_factory=set)


class _Images:
    """The images below a folder, by whatever a file of outlines may call them."""

    def __init__(self, root: Path, images: Sequence[Source]) -> None:
        self._root, self._images = root, images
        self._by_key: dict[str, list[Source]] = defaultdict(list)
        self._by_stem: dict[str, list[Source]] = defaultdict(list)
        self._by_folder: dict[str, list[Source]] = defaultdict(list)
        for image in images:
            self._by_key[image.key].append(image)
            self._by_folder[folded(str(image.case.parent))].append(image)
            for stem in {image.name.name, *(source_of(file).name.name for file in image.files)}:
                self._by_stem[folded(stem)].append(image)

    def source_for(self, path: Path, stem: str | None = None) -> Source:
        """A file of outlines as a source, named as its image would be."""
        folders = (part for part in path.parent.relative_to(self._root).parts if part.casefold() not in _FOLDERS)
        return Source(PurePosixPath(*folders, stem or source_of(Path(path.stem)).name.name), (path,))

    def named_like(self, path: Path) -> Source | None:
        """The image with a file's own name, with or without an ending such as `_rois`."""
        own = self.source_for(path)
        plain = self.source_for(path, source_of(Path(_MARK.sub("", path.stem) or path.stem)).name.name)
        for key in (own.key, plain.key, own.key_as_mask):
            if found := self._by_key.get(key):
                return _only([one for one in found if one.files[0].name in path.name] or found)
        return None

    def by_place(self, path: Path) -> Source | None:
        """For ROIs, whose files ImageJ names itself: the image named like their folder, or the only one there."""
        folder = self.source_for(path).case.parent
        return _only(self._by_key.get(folded(_MARK.sub("", str(folder)))) or self._by_folder[folded(str(folder))])

    def called(self, name: str, path: Path) -> Source | None:
        """The image that the file `path` calls by this name. Of several, it is the one that shares most folders."""
        stated = PurePosixPath(name)
        words = {*stated.parent.parts, *path.parent.parts, *re.split(r"[_\-. ]", path.stem)}
        found = self._by_stem.get(folded(source_of(Path(stated.name)).name.name), [])
        shared = [(len(words & set(one.files[0].parent.parts)), one.files[0].name == stated.name) for one in found]
        return _only([one for one, count in zip(found, shared, strict=True) if count == max(shared)])

    def referred_to(self, path: Path) -> Source | None:
        """The DICOM series that a structure set was drawn on."""
        from kzoo.annotations.rtstruct import series_of

        with naming(path):
            return _only([image for series in series_of(path) for image in self._by_series[series]])

    @cached_property
    def _by_series(self) -> dict[str, list[Source]]:
        from kzoo.annotations.rtstruct import series_of

        found = defaultdict(list)
        for image in self._images:
            if suffix_of(image.files[0]) in ("", *DICOM_SUFFIXES) and is_dicom(image.files[0]):
                for series in series_of(image.files[0]):
                    found[series].append(image)
        return found


def match_outlines(root: Path, files: Iterable[Path], images: Sequence[Source]) -> Matching:
    """Gives each image below `root` its outlines. Those of `files` that are no outlines are left alone."""
    index, matching = _Images(root, images), Matching()
    single_rois: dict[Source | Path, list[Path]] = defaultdict(list)
    yolo_names: dict[Path, dict[int, str]] = {}

    def add(path: Path, image: Source | None, read: ReadDrawing | None = None) -> None:
        annotation = Annotation(index.source_for(path), read or partial(read_drawing, [path]))
        (matching.of_image[image] if image else matching.lone).append(annotation)
        matching.used.add(path)

    for path in files:
        suffix, image = path.suffix.lower(), index.named_like(path)
        if suffix == ".json":
            _match_json(path, image, index, matching)
        elif suffix == ".geojson" or (image and path.name.endswith("_points.csv")) or _is_own_svg(path):
            add(path, image)
        elif suffix == ".roi":
            single_rois[image or index.by_place(path) or path.parent].append(path)
        elif suffix == ".zip" and _holds_rois(path):
            add(path, image or index.by_place(path))
        elif suffix == ".txt" and (image or index.source_for(path).is_in_mask_folder) and is_yolo(path):
            with naming(path):
                if path.parent not in yolo_names:
                    yolo_names[path.parent] = class_names(path.parent)
            add(path, image, partial(read_drawing, [path], yolo_names[path.parent]))
        elif _is_structure_set(path):
            add(path, index.referred_to(path) or image)
    for owner, paths in single_rois.items():
        add(paths[0], owner if isinstance(owner, Source) else None, partial(read_drawing, paths))
        matching.used.update(paths)
    if any(yolo_names.values()):  # in a YOLO data set, an image without objects needs no file
        labelled = {image.name.parent for image in matching.of_image}
        for image in images:
            if image not in matching.of_image and image.name.parent in labelled:
                matching.of_image[image].append(Annotation(image, partial(Drawing, [], "shares")))
    return matching


def _match_json(path: Path, namesake: Source | None, index: _Images, matching: Matching) -> None:
    try:
        drawings = drawings_in_json(path)
    except InputError:
        if namesake or re.search("coco|annotation|instances", path.stem, re.IGNORECASE):
            raise
        return  # other programs keep their own JSON among images
    images = {
        name: namesake if namesake and len(drawings) == 1 else name and index.called(name, path) for name in drawings
    }
    for name, image in images.items():
        stem = source_of(Path(name)).name.name if name and len(drawings) > 1 else None
        unmatched = matching.missing if any(images.values()) else matching.lone
        (matching.of_image[image] if image else unmatched).append(
            Annotation(index.source_for(path, stem), drawings[name])
        )
        matching.used.add(path)


def _only(images: Sequence[Source]) -> Source | None:
    return images[0] if len(images) == 1 else None


def _holds_rois(path: Path) -> bool:
    from kzoo.annotations.imagej import holds_rois

    with naming(path):
        # One that is named like a set of ROIs counts even if it is damaged, so that reading it says so.
        return bool(re.search("(?<![a-z])roi", path.stem, re.IGNORECASE)) or holds_rois(path)


def _is_own_svg(path: Path) -> bool:
    if path.suffix.lower() != ".svg":
        return False
    with path.open("rb") as file:
        return b"data-object=" in file.read(2**22)


def _is_structure_set(path: Path) -> bool:
    if not (path.is_file() and is_dicom(path)):
        return False
    from kzoo.annotations.rtstruct import is_structure_set

    with naming(path):
        return is_structure_set(path)
