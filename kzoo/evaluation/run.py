"""Runs a model over a labelled folder and scores it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kzoo.data.labels import Labels, class_numbers
from kzoo.data.pairing import find_pairs
from kzoo.data.seen import Seen
from kzoo.evaluation.cases import survey
from kzoo.evaluation.scores import score_masks
from kzoo.evaluation.summary import Evaluation
from kzoo.hub.catalogue import open_preset
from kzoo.inference.cleaning import largest_components
from kzoo.inference.engine import EngineName, network_for
from kzoo.inference.network import Network
from kzoo.inference.result import expected_dice
from kzoo.io.atomic import AnyPath
from kzoo.io.sources import Channels
from kzoo.report.views import View, slice_views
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
    if isinstance(preset, str | os.PathLike):
        network = network_for(open_preset(preset), engine)
    else:
        network = preset if isinstance(preset, Network) else preset.network
    seen = Seen() if include_trained else network.seen()
    found = survey(pairs, network.spec, seen, labels=labels, group_by=group_by, channels=channels, spacing=spacing)

    def score(name: str) -> tuple[list[dict[str, Any]], list[View]]:
        predictions, truths, agreements, views = [], [], [], []
        for pair in found.cases[name]:
            scan, values = pair.read(network.spec, channels)
            result = network.segment(scan, spacing=spacing, largest=largest and len(found.cases[name]) == 1, **options)
            predictions.append(result.labels)
            truths.append(class_numbers(values, found.classes))
            agreements.append(result.agreement)
            views += slice_views(result, truths[-1])
        prediction, truth = np.concatenate(predictions), np.concatenate(truths)
        if largest and len(predictions) > 1:
            prediction = largest_components(prediction)
        if len(truth) == 1:
            prediction, truth = prediction[0], truth[0]
        steps = (result.scan.spacing or ())[: truth.ndim][::-1] if found.is_calibrated else 1.0
        about = {"confidence": expected_dice(agreements)}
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
