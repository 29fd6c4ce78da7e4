"""Derives a run's settings from its data, and says what they are."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kzoo.core.spec import ImageSpec
from kzoo.data.batches import TrainingBatches
from kzoo.data.object_masks import TILE
from kzoo.data.samples import LabelledFolder
from kzoo.data.survey import Measured
from kzoo.io.reading import is_grey
from kzoo.training.recipe import Recipe

# The spec's fields that say how images go through.
GEOMETRY = ("size", "tiled", "zoom", "keeps_aspect", "field_mm", "blend_mm")
_THICKNESS = 6  # pixels that the thinnest class should have in the network's input
_MOST_ZOOM = 2  # the logits are at half size, so this gives one for each of the image's pixels
_LEAST_SIZE, _LARGEST_SIZE = 128, 640
_SQUARE = 1.15  # images up to this ratio of sides are stretched
_CROPS = {"regions": 128, "instances": 160}  # more steps on small crops teach more than fewer on whole images
_RARE = 0.06  # objects that cover less of their images would be missing from most crops
_ON_OBJECT, _MOST_WEIGHT = 0.6, 4
_LIVE_SHARE = 0.2


def geometry_for(measured: Sequence[Measured], may_tile: bool = True) -> dict[str, Any]:
    """The spec's fields that make the thinnest class thick enough to outline, at the least cost."""
    sides = np.array([(one.height, one.width) for one in measured])
    longest = float(np.median(sides.max(1)))
    thickness, is_same_in_pixels = _thinnest(measured)
    zoom = min(_THICKNESS / thickness if thickness else min(256 / longest, 1), _MOST_ZOOM)
    side = max(zoom * longest, min(_LEAST_SIZE, _MOST_ZOOM * longest))
    if may_tile and (side > _LARGEST_SIZE or is_same_in_pixels):
        return {"tiled": True, "size": TILE, "zoom": max(round(16 * side / longest), 1) / 16}
    size = 32 * int(np.clip(round(side / 32), 1, _LARGEST_SIZE // 32))
    return {"tiled": False, "size": size, "keeps_aspect": bool(np.median(sides.max(1) / sides.min(1)) > _SQUARE)}


def _thinnest(measured: Sequence[Measured]) -> tuple[float | None, bool]:
    """The thinnest class's thickness in a typical image, and whether it plainly does not grow with the image."""
    longest = np.median([max(one.height, one.width) for one in measured])
    options = []
    for label in {label for one in measured for label in one.thickness}:
        having = [one for one in measured if label in one.thickness]
        in_pixels = np.array([one.thickness[label] for one in having])
        in_typical = in_pixels * longest / np.array([max(one.height, one.width) for one in having])
        is_same = longest > TILE and np.log(in_pixels).std() < 0.7 * np.log(in_typical).std()
        options.append((float(np.quantile(in_pixels if is_same else in_typical, 0.25)), bool(is_same)))
    return min(options, default=(None, False))


def with_batches(
    recipe: Recipe, data: LabelledFolder, may_crop: bool, is_short: bool
) -> tuple[Recipe, TrainingBatches]:
    """The recipe with what it leaves open about its batches filled in, and those batches.

    Args:
        is_short: Whether the run has only minutes on a CPU. More steps and milder variation then teach more.
    """
    with_object = [sample for sample in data.train if sample.has_object]
    share, size = len(with_object) / len(data.train), data.spec.size
    crop = _CROPS[data.spec.task] if may_crop and size > 1.5 * _CROPS[data.spec.task] else size
    covers = [np.mean(sample.read()[1] > 0) for sample in with_object[:: 1 + len(with_object) // 40]]
    is_rare = bool(covers) and np.median(covers) < _RARE and (data.spec.tiled or (recipe.crop or crop) < size)
    chosen = {
        "batch_size": 4 if is_short and data.spec.task == "regions" else 8,
        "crop": crop,
        "on_object": _ON_OBJECT if is_rare else 0.0,
        "object_weight": round(float(np.clip(1 / share - 1, 1, _MOST_WEIGHT)), 1) if share else 1.0,
    }
    recipe = recipe.filled(chosen | {"live_share": _LIVE_SHARE if is_short else 1.0})
    sampling: Any = {name: getattr(recipe, name) for name in (*chosen, "augment", "seed")}
    # A few small objects in colour pictures are soon learnt by heart, so they need all the variation even then.
    is_soon_learnt = is_rare and not data.is_part_labelled and not is_grey(with_object[0].read()[0])
    return recipe, TrainingBatches(data, **sampling, is_mild=is_short and not is_soon_learnt)


def as_begun(recipe: Recipe, earlier: Mapping[str, Any]) -> Recipe:
    """The recipe with what it leaves open taken from an unfinished run, whose kzoo may have chosen otherwise."""
    if not earlier:
        return recipe
    saved = {"crop": earlier["spec"]["size"], "on_object": 0.0, "live_share": 1.0, "minutes": None, **earlier}
    if recipe.is_untimed:
        recipe = replace(recipe, minutes=saved["minutes"], epochs=None if saved["minutes"] else saved["epochs"])
    chosen = ("batch_size", "validation_split", "object_weight", "crop", "on_object", "live_share")
    return recipe.filled({name: saved[name] for name in chosen})


def written(start: str, recipe: Recipe, batches: TrainingBatches) -> dict[str, Any]:
    """The plan, for `plan.json`."""
    spec = batches.data.spec.model_dump(mode="json")
    return {"start": start, "spec": spec, "recipe": asdict(recipe) | {"augment": asdict(batches.augment)}}


def described(start: str, recipe: Recipe, batches: TrainingBatches) -> str:
    """The plan in a few lines, each with the options that change it."""
    spec, augment, side = batches.data.spec, batches.augment, batches.spec.size
    examples = f"crops of {side}x{side}" if spec.tiled or side < spec.size else "whole images"
    examples = f"batches of {batches.batch_size} {examples}"
    if recipe.on_object:
        examples += f", {recipe.on_object:.0%} of them over an object"
    if recipe.object_weight != 1:
        examples += f"; images with an object {recipe.object_weight:g} times as often"
    moves = {"mirrored": augment.flip, "given quarter turns": augment.quarter_turns}
    varied = [name for name, chance in moves.items() if chance]
    varied += [f"turned by up to {augment.rotation:g} degrees"] * bool(augment.rotation)
    varied += ["zoomed"] * bool(augment.zoom) + ["recoloured"] * bool(augment.brightness or augment.colour)
    lines = (
        ("Start", start, "--preset, --architecture"),
        ("Images", spec.fitting(), "--size, --tiled, --zoom, --keep-aspect"),
        ("Examples", examples, "--batch-size, --crop, --on-object, --object-weight"),
        ("Variation", ", ".join(varied) or "none", "--augment"),
    )
    return "\n".join(["Plan:", *(f"  {title:<10} {choice} ({options})" for title, choice, options in lines)])


def geometry_of(saved_spec: Mapping[str, Any]) -> dict[str, Any]:
    """How an unfinished run resizes its images."""
    return {name: saved_spec.get(name, getattr(ImageSpec(), name)) for name in GEOMETRY}
