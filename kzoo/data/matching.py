"""Sorts a folder's files into images and their labels, whatever form those have."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from kzoo.core.errors import InputError
from kzoo.data.annotation import Annotation
from kzoo.data.layouts import DESCRIPTION, Description, join_numbered_channels, part_of, read_description
from kzoo.data.outline_files import EDITORS_SUFFIXES, match_outlines
from kzoo.data.results import current_records, holds_results, input_of, read_results
from kzoo.io.sources import Channels, PassedOver, Source, join_channels, natural_order, split_masks, walk


@dataclass
class Matched:
    """A folder's files.

    Attributes:
        labels: Each image's masks and outlines, which may be none.
        lone: Masks and outlines whose image was not found.
        ambiguous: Groups of files that have one name, where only an image and a mask should.
    """

    description: Description = field(default_factory=Description)
    labels: dict[Source, list[Annotation]] = field(default_factory=dict)
    lone: list[Annotation] = field(default_factory=list)
    ambiguous: list[list[Source]] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=dict)


def match_up(folder: Path, channels: Channels | None) -> Matched:
    """Everything below a folder. A folder of `segment`'s results stands for its inputs, wherever those lie."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if holds_results(folder):
        _add_results(matched := Matched(), folder, takes_all=True)
        return matched
    matched = Matched(read_description(folder))
    sources = list(walk(folder, passed_over=matched.passed_over))
    if matched.description != Description():
        matched.passed_over.pop(folder / DESCRIPTION, None)
    sources = join_channels(sources, channels, matched.passed_over)
    _add_masks(matched, *split_masks(join_numbered_channels(sources, matched.description)))
    _add_outlines(matched, folder)
    for out in [path for path in matched.passed_over if holds_results(path)]:
        if _add_results(matched, out, takes_all=False):
            del matched.passed_over[out]
    return matched


def _add_masks(matched: Matched, images: list[Source], masks: list[Source]) -> None:
    by_key: dict[tuple[str, str], tuple[list[Source], list[Source]]] = defaultdict(lambda: ([], []))
    for image in images:
        by_key[part_of(image), image.key][0].append(image)
    keys = set(by_key)
    for mask in masks:
        is_namesake = mask.is_in_mask_folder and (part_of(mask), mask.key) in keys
        by_key[part_of(mask), mask.key if is_namesake else mask.key_as_mask][1].append(mask)
    for found, partners in by_key.values():
        if not found:
            matched.lone += map(Annotation, partners)
        elif partners and len(found) + len(partners) > 2:
            matched.ambiguous.append(found + partners)
        else:
            matched.labels |= {image: list(map(Annotation, partners)) for image in found}


def _add_outlines(matched: Matched, folder: Path) -> None:
    """A mask counts before a download's other forms of it. What an editor saves beside one is compared with it."""
    files = [path for path, reason in matched.passed_over.items() if not reason.startswith(("hidden", "unreadable"))]
    files = list(filter(Path.is_file, files))
    has_masks = bool(matched.labels) and all(matched.labels.values())
    files = [path for path in files if path.suffix.lower() in EDITORS_SUFFIXES] if has_masks else files
    matching = match_outlines(folder, files, list(matched.labels))
    for image, outlines in matching.of_image.items():
        if matched.labels[image]:
            outlines = [one for one in outlines if one.source.files[0].suffix.lower() in EDITORS_SUFFIXES]
        matched.labels[image] += outlines
    unused = {one.source.files[0] for one in matching.lone} if has_masks else set()
    matched.lone += [] if has_masks else matching.lone
    for path in matching.used - unused:
        del matched.passed_over[path]
    for one in matching.missing:
        matched.passed_over[one.source.files[0].with_name(one.source.name.name)] = "outlined, but not in the folder"


def _add_results(matched: Matched, out: Path, takes_all: bool) -> bool:
    """Adds the edited results, and the others for images that have no labels. Returns whether any was added."""
    records = sorted(current_records(out), key=lambda record: natural_order(record.name))
    results, is_used = read_results(out, records), False
    known = {(os.path.realpath(image.files[0]), image.frames): image for image in matched.labels}
    for record in records:
        forms, source = results.annotations[record.name], record.source(out)
        image = known.get((os.path.realpath(source.files[0]), source.frames))
        is_edited = any(form.state == "edited" for form in forms)
        is_wanted = (takes_all and not record.is_gone) or (image is not None and not matched.labels[image])
        if forms and (is_edited or is_wanted):
            checked = input_of(record, out)
            if image and checked.problem and not matched.labels[image]:
                del matched.labels[image]
            matched.labels.setdefault(image if image and not checked.problem else checked, []).extend(forms)
            is_used = True
    matched.lone += results.lone
    return is_used
