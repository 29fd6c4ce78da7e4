"""Data sets that describe themselves: a download's own split, and nnU-Net's and the Decathlon's `dataset.json`."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from kzoo.core.errors import InputError, listing
from kzoo.io import Source

Part = Literal["train", "validation", "test"]
DESCRIPTION = "dataset.json"
_AFTER = r"([-_ ]?(set|data|images?|[0-9]{4}))?"
_PARTS: dict[Part, re.Pattern[str]] = {
    "test": re.compile(rf"test(ing)?{_AFTER}|imagests|labelsts", re.IGNORECASE),
    "validation": re.compile(rf"val(id(ation)?)?{_AFTER}", re.IGNORECASE),
}
_CHANNEL = re.compile(r"(.+)_([0-9]{4})")


@dataclass(frozen=True)
class Description:
    """What a `dataset.json` says: the names of the channels and of the masks' values, and the value to ignore."""

    channels: dict[int, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    ignore: tuple[int, ...] = ()


def part_of(source: Source) -> Part:
    """The part of a split that a file's folders name. Without such a folder, it is for training."""
    for part, pattern in _PARTS.items():
        if any(map(pattern.fullmatch, source.name.parent.parts)):
            return part
    return "train"


def read_description(folder: Path) -> Description:
    """The folder's `dataset.json`, if it has one of nnU-Net's kind."""
    path = folder / DESCRIPTION
    if not (path.is_file() and any(folder.glob("images[Tt][rs]"))):
        return Description()
    try:
        content = json.loads(path.read_bytes())
        channels = content.get("channel_names") or content.get("modality") or {}
        names = _names(content.get("labels") or {})
        return Description(
            {int(number): str(name) for number, name in channels.items()},
            {value: name for value, name in sorted(names.items()) if value and name != "ignore"},
            tuple(value for value, name in names.items() if name == "ignore"),
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _names(labels: dict[str, Any]) -> dict[int, str]:
    if all(map(str.isdecimal, labels)):  # the Decathlon and nnU-Net 1 go from values to names
        return {int(value): str(name) for value, name in labels.items()}
    # nnU-Net 2's regions may hold one another. A value takes the name of the smallest that holds it.
    regions = {name: values if isinstance(values, list) else [values] for name, values in labels.items()}
    largest_first = sorted(regions, key=lambda name: -len(regions[name]))
    return {int(value): name for name in largest_first for value in regions[name]}


def join_numbered_channels(sources: Sequence[Source], description: Description) -> list[Source]:
    """Makes one image of nnU-Net's `imagesTr/a_0000`, `a_0001` and so on, named `a` like its mask."""
    cases: dict[PurePosixPath, dict[int, Source]] = defaultdict(dict)
    joined, masks = [], {source.key for source in sources if source.is_in_mask_folder}
    for source in sources:
        match = _CHANNEL.fullmatch(source.name.name)
        if match and source.name.parent.name.casefold() in ("imagestr", "imagests") and source.key not in masks:
            cases[source.name.with_name(match[1])][int(match[2])] = source
        else:
            joined.append(source)
    count = len(description.channels) or max(map(len, cases.values()), default=0)
    names = [description.channels.get(number, f"channel{number}") for number in range(count)]
    if len(set(names)) < count:  # nnU-Net's names also pick a normalisation, so they may repeat
        names = [f"{name}{number}" for number, name in enumerate(names)]
    for name, files in cases.items():
        paths = tuple(path for _, part in sorted(files.items()) for path in part.files)
        if sorted(files) != list(range(count)):
            problem = f"needs a file for each of {count} channels, from _0000 on, but has {listing(paths)}"
            joined.append(Source(name, paths, problem=problem))
        elif count == 1:
            joined.append(replace(files[0], name=name))
        else:
            joined.append(Source(name, paths, {names[number]: files[number] for number in range(count)}))
    return joined
