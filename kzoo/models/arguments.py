"""Records and checks the arguments that an architecture was made with."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from kzoo.layers.base import arguments_by_name

Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[Sequence[Width], Field(min_length=1, max_length=8)]

# These say how a model is used or first filled, not what shape it has.
_NOT_RECORDED = ("spec", "dtype", "name", "trainable", "imagenet")


def checked_arguments(architecture: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments that rebuild a model, as keywords. Each must fit its annotation in the constructor."""
    arguments = arguments_by_name(architecture, args, kwargs)
    annotations: dict[str, Any] = {}
    for owner in reversed(architecture.__mro__):
        if inspect.isfunction(constructor := vars(owner).get("__init__")):
            annotations |= inspect.get_annotations(inspect.unwrap(constructor))
    for name, value in arguments.items():
        annotation = annotations.get(name)
        if annotation in (int, float, bool, str) or get_origin(annotation) is Annotated:
            _check(name, value, annotation)
    return {name: value for name, value in arguments.items() if name not in _NOT_RECORDED}


def _check(name: str, value: Any, annotation: Any) -> None:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"`{name}`: {error.errors()[0]['msg']}. Received: {name}={value}") from None
