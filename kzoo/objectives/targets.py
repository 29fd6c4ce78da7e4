"""Brings masks, however they are encoded, to the shape and range of a model's output."""

from collections.abc import Sequence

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
    foreground = ops.clip(ops.where(_has_soft_edges(masks, peak), masks / ops.maximum(peak, 1.0), masks), 0.0, 1.0)
    if classes == 1:
        return foreground
    if classes == 2:
        return ops.concatenate([1 - foreground, foreground], -1)
    return ops.one_hot(ops.cast(ops.round(masks[..., 0]), "int32"), classes, dtype="float32")


def _has_soft_edges(masks: Tensor, peak: Tensor) -> Tensor:
    """For each mask, whether it is 0/255 with interpolated edges, rather than labels such as 100 and 200."""

    def count(selected: Tensor) -> Tensor:
        return ops.sum(ops.cast(selected, "float32"), tuple(range(1, len(masks.shape))), keepdims=True)

    corner = masks[:, :-1, :-1]
    is_grey = ops.logical_and(corner > 0, corner < peak)
    # A label fills areas. Across an edge, the value changes from one pixel to the next.
    is_flat = ops.logical_and(corner == masks[:, 1:, :-1], corner == masks[:, :-1, 1:])
    only_edges = 4 * count(ops.logical_and(is_grey, is_flat)) <= count(is_grey)
    has_fractions = count(masks != ops.round(masks)) > 0
    return ops.where(has_fractions, peak > 127, ops.logical_and(peak == 255, only_edges))


def pixel_weights(sample_weight: Tensor | None) -> Tensor:
    """Weights for images or for pixels, shaped to multiply `(batch, height, width, channels)`."""
    weights = ops.convert_to_tensor(1.0) if sample_weight is None else ops.cast(sample_weight, "float32")
    return weights[(..., *[None] * (4 - len(weights.shape)))]


def weights_by_class(masks: Tensor, outputs: Tensor, class_weights: Sequence[float]) -> Tensor:
    """Each pixel's weight as `(batch, height, width, 1)`, from a weight for each class with the background first."""
    targets = as_targets(masks, outputs)
    if outputs.shape[-1] == 1:
        targets = ops.concatenate([1 - targets, targets], -1)
    return ops.sum(targets * ops.convert_to_tensor(class_weights, "float32"), -1, keepdims=True)


def without_background(maps: Tensor) -> Tensor:
    """The foreground classes' channels."""
    return maps[..., 1:] if maps.shape[-1] > 1 else maps
