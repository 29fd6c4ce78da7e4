"""Checks what `model.fit` is given, since a compiled training step cannot raise on a value."""

from typing import Any

import keras
import numpy as np

from kzoo.core.errors import InputError, listing
from kzoo.core.spec import ImageSpec

_MOST_MASKS = 256  # of an array are looked at


def check_classes(num_classes: int, x: Any, y: Any, reads_masks: bool) -> None:
    """Refuses data whose classes are not the model's.

    Args:
        reads_masks: Whether the loss is kzoo's, so that the meaning of the masks' values is known.
    """
    if isinstance(spec := getattr(x, "spec", None), ImageSpec):
        if len(spec.classes) != max(num_classes - 1, 1):
            raise _mismatch(num_classes, f"the classes {listing(spec.classes)}", len(spec.classes))
    elif reads_masks and (masks := _some_masks(x, y)) is not None:
        _check_values(num_classes, masks)


def _some_masks(x: Any, y: Any) -> np.ndarray | None:
    """A sample of the masks, where one can be had without using it up."""
    if hasattr(x, "as_numpy_iterator") or isinstance(x, keras.utils.PyDataset):
        batch = x[0] if isinstance(x, keras.utils.PyDataset) else next(x.take(1).as_numpy_iterator(), None)
        y = batch[1] if isinstance(batch, tuple) and len(batch) > 1 else None
    if not (isinstance(y, np.ndarray) or keras.ops.is_tensor(y)) or len(y.shape) < 3 or not len(y):
        return None
    return keras.ops.convert_to_numpy(y[:: -(-len(y) // _MOST_MASKS)])


def _check_values(num_classes: int, masks: np.ndarray) -> None:
    from kzoo.io.masks import WHITES, is_anti_aliased

    if masks.ndim == 4 and masks.shape[-1] > 1:  # one-hot
        return
    values = np.unique(masks[masks != 0])
    if not len(values) or (values % 1).any():  # soft masks
        return
    if num_classes > 2:
        fits = values[0] > 0 and values[-1] < num_classes
    else:
        is_binary = len(values) == 1 or {1, *WHITES}.issuperset(values.tolist())
        fits = is_binary or is_anti_aliased(masks.reshape(masks.shape[:3]))
    if not fits:
        raise _mismatch(num_classes, f"the labels {listing(values.astype(int))}", len(values))


def _mismatch(num_classes: int, held: str, count: int) -> InputError:
    return InputError(
        f"The masks hold {held}, but the model has num_classes={num_classes}. Build it with "
        f"num_classes={count + 1 if count > 1 else 1} and number the classes from 1, or pick the labels that count: "
        "from_folder(..., labels='all'), or masks > 0, makes one class of them all."
    )
