"""Pairs images with their masks by name."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError, listing
from kzoo.core.messages import log
from kzoo.core.spec import ImageSpec
from kzoo.core.workers import overlapped
from kzoo.io import Scan, Source, read_mask, read_scan
from kzoo.io.sources import Channels, PassedOver, describe_passed_over, join_channels, split_masks, walk

_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Pair:
    """An image or volume, and its mask."""

    image: Source
    mask: Source

    def read(self, spec: ImageSpec, channels: Channels | None = None) -> tuple[Scan, np.ndarray]:
        """The scan, and `(slices, height, width)` labels on its grid."""
        scan = read_scan(self.image, spec, channels)
        return scan, read_mask(self.mask).on_grid_of(scan)[..., 0]


def find_pairs(folder: AnyPath, channels: Channels | None = None) -> list[Pair]:
    """Every image below `folder` with its mask. Lists all missing and ambiguous partners in one error.

    Masks lie in `masks/` beside `images/`, or beside their images with names that end in `_mask`, `_masks`,
    `_segmentation`, `_seg`, `_lesion`, `_label`, `_gt` or `-d`. Either layout may be nested.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    passed_over: PassedOver = {}
    images, masks = split_masks(join_channels(list(walk(Path(folder), passed_over=passed_over)), channels, passed_over))
    if passed_over:
        log.warning("%s", describe_passed_over(passed_over))
    by_key: dict[str, tuple[list[Source], list[Source]]] = defaultdict(lambda: ([], []))
    for image in images:
        by_key[image.key][0].append(image)
    keys = set(by_key)
    for mask in masks:
        by_key[mask.key if mask.is_in_mask_folder and mask.key in keys else mask.key_as_mask][1].append(mask)
    problems: dict[str, list[str]] = defaultdict(list)
    for found, partners in by_key.values():
        if not partners:
            problems["No partner for"] += map(str, found)
        elif not found:
            problems["No image for"] += map(str, partners)
        elif len(found) + len(partners) > 2:
            problems["Ambiguous"].append(" / ".join(map(str, found + partners)))
    if problems:
        lines = (f"  {kind}: {listing(names, 20)}" for kind, names in problems.items())
        raise InputError("\n".join([f"{folder}: images and masks do not pair up by name.", *lines]))
    if not by_key:
        raise InputError(f"{folder}: holds no images")
    return [Pair(found[0], partners[0]) for found, partners in by_key.values()]


def read_all(pairs: Sequence[Pair], read: Callable[[Pair], _Read]) -> list[_Read]:
    """`read` of every pair. Lists all those that cannot be used in one error."""

    def attempt(pair: Pair) -> _Read | InputError:
        try:
            return read(pair)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the pixels

    outcomes = list(overlapped(attempt, pairs))
    if problems := [f"\n  {outcome}" for outcome in outcomes if isinstance(outcome, InputError)]:
        raise InputError(f"{len(problems)} of {len(pairs)} pairs cannot be used:{listing(problems, 20)}")
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]


def fingerprint(scan: Scan) -> str:
    """Tells an image by its pixels, whatever its file is called."""
    return hashlib.sha256(np.ascontiguousarray(scan.pixels).data).hexdigest()[:12]
