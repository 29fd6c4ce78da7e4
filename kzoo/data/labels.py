"""Turns the values found in masks into class numbers."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from kzoo.core.errors import InputError, listing
from kzoo.core.spec import MAX_CLASSES, default_classes
from kzoo.data.legend import as_sequence
from kzoo.data.mask_facts import MOST_GUESSED_CLASSES, MaskFacts, look_like_numbered_objects
from kzoo.io.masks import WHITES, parse_label, show_label

# Values that count as the object; or each class's name with its values; or "all" that are not 0;
# or "classes" or "objects", for a class or an object of each value.
type Labels = Sequence[int | str] | Mapping[str, int | str | Sequence[int | str]] | Literal["all", "classes", "objects"]
type Classes = dict[str, tuple[int, ...]]
BINARY_VALUES = frozenset({1, *WHITES})


def picked_classes(
    labels: Labels, present: Collection[int] | None = None, names: Mapping[int, str] | None = None
) -> Classes:
    """The user's choice, checked against the values that are `present` where those are known.

    Args:
        names: The folder's own name for each value, by which that may be picked too.
    """
    names = names or {}
    if labels == "all":
        return {"object": tuple(sorted(set(present or ()) - {0}))}
    if labels == "objects":
        raise InputError("This model outlines regions and does not tell objects apart. Use --labels all.")
    if labels == "classes":
        return _class_for_each(sorted(set(present or ()) - {0}), names)
    named = labels if isinstance(labels, Mapping) else {"object": labels}
    classes = {name: tuple(_value(label, names) for label in as_sequence(own)) for name, own in named.items()}
    if list(classes) == ["object"] and len(classes["object"]) == 1:
        classes = {names.get(classes["object"][0], "object"): classes["object"]}
    values = [value for chosen in classes.values() for value in chosen]
    if not values or len(set(values)) < len(values):
        raise InputError(f"`labels` must name at least one value, and each only once. Received: {labels}")
    if present is not None and (absent := [value for value in values if value not in present]):
        raise InputError(f"No mask holds the label {shown(absent)}. The masks hold {shown(present)}.")
    return classes


def _value(label: int | str, names: Mapping[int, str]) -> int:
    for value, name in names.items():
        if isinstance(label, str) and name.casefold() == label.casefold():
            return value
    if names and isinstance(label, str) and not re.fullmatch("[0-9]+|#.*", label):
        raise InputError(f"No class is called {label!r}. The folder has {listing(names.values(), 20)}.")
    return parse_label(label)


def find_classes(masks: Sequence[MaskFacts], labels: Labels | None, names: Mapping[int, str] | None = None) -> Classes:
    """The foreground classes: the user's choice, or those that the folder `names`, or what the values can only mean."""
    names = names or {}
    present = {value for mask in masks for value in mask.values}
    objects = sorted(present - {0})
    if not objects:
        raise InputError("Every mask is empty")
    if labels is not None:
        return picked_classes(labels, present, names)
    if names.keys() >= set(objects):
        return _class_for_each(objects, names)
    if 0 not in present:
        raise InputError(f"No mask has a background of 0. Pick the labels that count from {shown(present)}.")
    is_one_class = BINARY_VALUES.issuperset(objects) and all(len(set(mask.values) - {0}) < 2 for mask in masks)
    if is_one_class or len(objects) == 1:
        return {next(iter(names.values())) if len(names) == 1 else "object": tuple(objects)}
    if doubt := _doubt(masks, objects):
        raise InputError(
            f"The masks hold the labels {shown(objects)}. {doubt} If each is a class, use --labels classes. "
            "In Python the option is labels=."
        )
    return _class_for_each(objects, names)


def _doubt(masks: Sequence[MaskFacts], objects: list[int]) -> str | None:
    """Why these values may not be classes, and what to do then."""
    *others, top = objects
    if top in WHITES and others[-1] <= 2 * MOST_GUESSED_CLASSES:
        picks = " ".join(f"--labels class{value}={value}" for value in others[:3]) + " ..." * (len(others) > 3)
        return f"If {top} marks pixels to ignore, use --ignore {top}. If it is background, name the others: {picks}."
    # A mask of one value says nothing here, as it may be a speck.
    is_drawn = (value in mask.thick for mask in masks if len(mask.values) > 2 for value in others)
    if top in WHITES and not any(is_drawn) and any(len(mask.values) > 2 for mask in masks):
        bright = ",".join(str(value) for value in objects if value > top / 2)
        return f"All but {top} are thin lines. If they are the blurred edge of one class, use --labels {bright}."
    if len(objects) > MOST_GUESSED_CLASSES or look_like_numbered_objects(masks):
        return "They may number objects. To count those, use --labels objects; to merge them, --labels all."
    return None


def _class_for_each(objects: Sequence[int], names: Mapping[int, str]) -> Classes:
    if not 0 < len(objects) < MAX_CLASSES:
        raise InputError(f"The masks hold {len(objects)} labels, and a model has from 1 to {MAX_CLASSES - 1} classes")
    classes: Classes = {}
    for value, default in zip(objects, default_classes(len(objects) + 1), strict=True):
        name = names.get(value, default)
        classes[name] = (*classes.get(name, ()), value)
    return classes


def class_numbers(values: np.ndarray, classes: Iterable[Collection[int]]) -> np.ndarray:
    """0 for the background, and 1 upwards for the classes in their order. `IGNORED` stays."""
    numbers = np.minimum(values, 0).astype(np.int16) if values.min() < 0 else np.zeros(values.shape, np.uint8)
    for number, chosen in enumerate(classes, 1):
        numbers[np.isin(values, list(chosen))] = number
    return numbers


def shown(values: Iterable[int]) -> str:
    """Label values for a message, with colours as `#rrggbb`."""
    return listing(map(show_label, sorted(values)), 12)
