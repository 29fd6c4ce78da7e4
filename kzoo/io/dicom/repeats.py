"""Splits frames that repeat the same positions into echoes, b-values, time points and the like."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

from kzoo.io.dicom.frames import SAME_PLACE_MM, Frame, depths_of
from kzoo.io.dicom.headers import image_type, number

# The word for a label, and the attribute that gives its number.
_CONTRASTS = (
    *(("echo", "EchoNumbers"), ("te", "EffectiveEchoTime"), ("te", "EchoTime"), ("ti", "InversionTime")),
    *(("b", "DiffusionBValue"), ("stack", "StackID"), ("energy", "EnergyWindowVector"), ("detector", "DetectorVector")),
)
_TIMES = (
    *(("time", "TemporalPositionIndex"), ("time", "TemporalPositionIdentifier"), ("time", "TimeSlotVector")),
    *(("beat", "RRIntervalVector"), ("acquisition", "AcquisitionNumber")),
)


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that share each key, in their own order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def split_repeats(frames: list[Frame]) -> dict[tuple[str, ...], list[Frame]]:
    """Each volume or movie among frames of one orientation, under the words that tell it from the others.

    Frames that nothing tells apart stay together, and the reader refuses them.
    """
    places = _by_place(frames)
    if len(places) == len(frames):
        return {(): frames}
    is_one_slice = len(places) == 1  # whose time points make a movie, not separate inputs
    attributes = _CONTRASTS if is_one_slice else _CONTRASTS + _TIMES
    namers: list[Callable[[Frame], str]] = [partial(_name_by, word, keyword) for word, keyword in attributes]
    namers.insert(len(_CONTRASTS), _name_by_type)
    for namer in namers:
        parts = grouped(frames, namer)
        # A value that changes from slice to slice, as an acquisition number may, is not what repeats.
        if len(parts) > 1 and any(len(grouped(place, namer)) == len(parts) for place in places):
            return {
                (name, *words): stack for name, part in parts.items() for words, stack in split_repeats(part).items()
            }
    repeats = len(places[0])
    if is_one_slice or any(len(place) != repeats or len({f.moment for f in place}) < repeats for place in places):
        return {(): frames}
    in_time = [sorted(place, key=lambda frame: frame.moment) for place in places]
    return {(f"volume-{turn + 1}",): [place[turn] for place in in_time] for turn in range(repeats)}


def _by_place(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each depth."""
    depths = depths_of(frames)
    order = np.argsort(depths, kind="stable")
    breaks = np.flatnonzero(np.diff(depths[order]) > SAME_PLACE_MM) + 1
    return [[frames[index] for index in place] for place in np.split(order, breaks)]


def _name_by(word: str, keyword: str, frame: Frame) -> str:
    """Such as `echo-2`."""
    value = number(frame.header, keyword)
    return f"no-{word}" if value is None else f"{word}-{value:g}"


def _name_by_type(frame: Frame) -> str:
    """Such as `m-nd` for magnitude and `p-nd` for phase, in characters that are safe in a file's name."""
    words = [*image_type(frame.header)[2:], str(frame.header.get("ComplexImageComponent") or "")]
    return "-".join("".join(filter(str.isalnum, word)).lower() for word in words if word) or "untyped"
