"""Brings masks, however they are encoded, to the shape and range of a model's output."""

from keras import ops

from kzoo.layers.base import Tensor


def as_targets(masks: Tensor, outputs: Tensor) -> Tensor:
    """Float32 targets in 0..1, shaped like `outputs`.

    For one output channel, masks may be 0/1, 0/255 or labels, where any label is foreground. For several,
    they are class indices or one-hot. A trailing axis of one is optional.
    """
    masks, classes = ops.cast(masks, "float32"), outputs.shape[-1]
    if len(masks.shape) == len(outputs.shape) - 1:
        masks = masks[..., None]
    sides = zip(masks.shape[:-1], outputs.shape[:-1], strict=False)
    if (
        len(masks.shape) != len(outputs.shape)
        or masks.shape[-1] not in (1, classes, None)
        or any(None not in pair and pair[0] != pair[1] for pair in sides)
    ):
        raise ValueError(
            "Masks must match the model's output in batch, height and width, with one channel or one for "
            f"each class. Received: masks of shape {tuple(masks.shape)}, output of shape {tuple(outputs.shape)}"
        )
    peak = ops.max(masks, tuple(range(1, len(masks.shape))), keepdims=True)
    if classes > 1 and masks.shape[-1] == classes:
        return masks / ops.maximum(peak, 1.0)
    foreground = ops.clip(ops.where(peak > 127, masks / ops.maximum(peak, 1.0), masks), 0.0, 1.0)
    if classes == 1:
        return foreground
    if classes == 2:
        return ops.concatenate([1 - foreground, foreground], -1)
    return ops.one_hot(ops.cast(ops.round(masks[..., 0]), "int32"), classes, dtype="float32")


def without_background(maps: Tensor) -> Tensor:
    return maps[..., 1:] if maps.shape[-1] > 1 else maps
