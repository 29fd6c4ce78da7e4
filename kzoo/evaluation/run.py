"""Runs a model over a labelled folder and scores it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kzoo.data.labels import Labels, class_numbers
from kzoo.data.pairing import find_pairs
from kzoo.data.seen import Seen
from kzoo.evaluation.cases import Survey, survey
from kzoo.evaluation.scores import score_masks
from kzoo.evaluation.summary import Evaluation
from kzoo.hub.catalogue import open_preset
from kzoo.inference.engine import EngineName, network_for
from kzoo.inference.network import Network
from kzoo.inference.result import expected_dice, largest_across
from kzoo.io.atomic import AnyPath
from kzoo.io.sources import Channels
from kzoo.report.views import View, slice_views
from kzoo.spec import ImageSpec
from kzoo.workers import Progress, overlapped

if TYPE_CHECKING:
    from kzoo.models import Segmenter


def evaluate(
    folder: AnyPath,
    preset: "AnyPath | Segmenter | Network",
    *,
    labels: Labels | None = None,
    group_by: str | None = None,
    channels: Channels | None = None,
    spacing: float | Sequence[float] | None = None,
    largest: bool = False,
    include_trained: bool = False,
    engine: EngineName = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Scores a model on a labelled folder: per patient volume where there are patients, otherwise per image.

    Args:
        folder: The images and masks. `labels`, `group_by` and `channels` are as in `kzoo.data.from_folder`.
        preset: A preset's name, folder or Hub address, or a model.
        spacing: As in `segment`. Distances are in millimetres if every case has one, else in pixels.
        largest: Keep only each class's largest component in each case.
        include_trained: Also score the cases that the model is known to have been trained on.
        engine: What runs a preset.
        progress: Called with the cases done and their total.
        options: For `segment`.

    Example:
        >>> evaluation = kzoo.evaluate("test_scans/", "cv_attention_unet_lgg")
        >>> evaluation.mean("dice")
        >>> evaluation.save("scores/")
    """
    pairs = find_pairs(folder, channels)

    def surveyed(spec: ImageSpec, seen: Seen) -> Survey:
        seen = Seen() if include_trained else seen
        return survey(pairs, spec, seen, labels=labels, group_by=group_by, channels=channels, spacing=spacing)

    if isinstance(preset, str | os.PathLike):
        opened = open_preset(preset)
        found = surveyed(opened.config.spec, Seen.by(opened))  # first, so that a refusal does not wait for a compile
        network = network_for(opened, engine)
    else:
        network = preset if isinstance(preset, Network) else preset.network
        found = surveyed(network.spec, network.seen())

    def score(name: str) -> tuple[list[dict[str, Any]], list[View]]:
        results, truths = [], []
        for pair in found.cases[name]:
            scan, values = pair.read(network.spec, channels)
            results.append(network.segment(scan, spacing=spacing, **options))
            truths.append(class_numbers(values, found.classes))
        results = largest_across(results) if largest else results
        views = [view for result, truth in zip(results, truths, strict=True) for view in slice_views(result, truth)]
        prediction, truth = np.concatenate([result.labels for result in results]), np.concatenate(truths)
        if len(truth) == 1:
            prediction, truth = prediction[0], truth[0]
        steps = (results[0].scan.spacing or ())[: truth.ndim][::-1] if found.is_calibrated else 1.0
        about = {"confidence": expected_dice([result.agreement for result in results])}
        rows = [
            {"case": name, "class": title} | score_masks(prediction == number, truth == number, steps) | about
            for number, title in enumerate(network.spec.classes, 1)
        ]
        return rows, views

    names = list(found.cases)
    outcomes = list(overlapped(score, names, lambda name: found.cases[name][0].image.files, progress))
    return Evaluation(
        [row for rows, _ in outcomes for row in rows],
        found.per,
        "mm" if found.is_calibrated else "px",
        found.left_out,
        {name: views for name, (_, views) in zip(names, outcomes, strict=True)},
    )
