"""Turns the values found in masks into class numbers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np

from kzoo.errors import InputError, listing
from kzoo.io.masks import parse_label, show_label
from kzoo.spec import default_classes

# Values that count as the object; or each class's name with its values; or "all" that are not 0.
Labels: TypeAlias = Sequence[int | str] | Mapping[str, int | str | Sequence[int | str]] | Literal["all"]
Classes: TypeAlias = dict[str, tuple[int, ...]]
BINARY_VALUES = frozenset({1, 255, 65535})
_MOST_GUESSED_CLASSES = 16


def picked_classes(labels: Labels, present: Collection[int] | None = None) -> Classes:
    """The user's choice, checked against the values that are `present` where those are known."""
    if labels == "all":
        return {"object": tuple(sorted(set(present or ()) - {0}))}
    named = labels if isinstance(labels, Mapping) else {"object": labels}
    classes = {
        name: tuple(map(parse_label, [values] if isinstance(values, int | str) else values))
        for name, values in named.items()
    }
    values = [value for chosen in classes.values() for value in chosen]
    if not values or len(set(values)) < len(values):
        raise InputError(f"`labels` must name at least one value, and each only once. Received: {labels}")
    if present is not None and (absent := [value for value in values if value not in present]):
        raise InputError(f"No mask holds the label {shown(absent)}. The masks hold {shown(present)}.")
    return classes


def find_classes(per_mask: Sequence[Collection[int]], labels: Labels | None) -> Classes:
    """The foreground classes, from the values in each mask."""
    present = set().union(*per_mask)
    objects = sorted(present - {0})
    if not objects:
        raise InputError("Every mask is empty")
    if labels is not None:
        return picked_classes(labels, present)
    if 0 not in present:
        raise InputError(f"No mask has a background of 0. Pick the labels that count from {shown(present)}.")
    is_one_class = BINARY_VALUES.issuperset(objects) and all(len(set(mask) - {0}) < 2 for mask in per_mask)
    if is_one_class or len(objects) == 1:
        return {"object": tuple(objects)}
    if len(objects) > _MOST_GUESSED_CLASSES:
        raise InputError(
            f"The masks hold {len(objects)} different labels: {shown(objects)}. If they number objects, use "
            "labels='all' (--labels all). Otherwise pick the labels that count."
        )
    return dict(zip(default_classes(len(objects) + 1), ((value,) for value in objects), strict=True))


def class_numbers(values: np.ndarray, classes: Iterable[Collection[int]]) -> np.ndarray:
    """0 for the background, and 1 upwards for the classes in their order."""
    numbers = np.zeros(values.shape, np.uint8)
    for number, chosen in enumerate(classes, 1):
        numbers[np.isin(values, list(chosen))] = number
    return numbers


def shown(values: Iterable[int]) -> str:
    return listing(map(show_label, sorted(values)), 12)
