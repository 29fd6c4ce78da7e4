"""Runs a model over a labelled folder and scores it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kzoo.core.messages import log
from kzoo.core.workers import Progress, overlapped
from kzoo.data.labels import Labels, class_numbers
from kzoo.data.legend import IGNORED
from kzoo.data.pairing import Folder, Ignore, pairs_in, scored_pairs
from kzoo.data.training_cases import TrainingCases
from kzoo.engine.opening import EngineName, open_model
from kzoo.evaluation.cases import survey
from kzoo.evaluation.summary import Evaluation
from kzoo.inference.confidence import expected_dice
from kzoo.inference.familiarity import is_unfamiliar, joint_novelty, unfamiliar_warning
from kzoo.io.sources import Channels
from kzoo.objects import Objects
from kzoo.report.page import shown_options
from kzoo.report.views import View, side_for, slice_views
from kzoo.tasks import task_of


def evaluate(
    folder: Folder,
    preset: Any,
    *,
    labels: Labels | None = None,
    ignore: Ignore = (),
    sparse: bool = False,
    group_by: str | None = None,
    channels: Channels | None = None,
    spacing: float | Sequence[float] | None = None,
    volume: bool | None = None,
    largest: bool = False,
    include_trained: bool = False,
    engine: EngineName = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Scores a model on a labelled folder: per volume where the files are scans, otherwise per image.

    Args:
        folder: The images and their masks or outlines, of which only the folder's own test set is scored if it has
            one. It, `labels`, `ignore`, `sparse`, `group_by` and `channels` are as in `kzoo.data.from_folder`.
        preset: A preset's name, folder or Hub address; a `.keras` file; or any Keras model from
            `(batch, height, width, channels)` in 0..255 to probabilities.
        spacing: As in `segment`. Distances are in millimetres if every case has one, else in pixels.
        volume: Whether a patient's numbered files are the slices of one volume. By default they are if the
            preset is for slices of scans, `spacing` has three numbers or `group_by` names the patients.
        largest: Keep only each class's largest component in each case.
        include_trained: Also score the cases that the model is known to have been trained on.
        engine: What runs a preset.
        progress: Called with the cases done and their total.
        options: For `segment`.

    Example:
        >>> evaluation = kzoo.evaluate("test_scans/", "cv_attention_unet_lgg")
        >>> len(evaluation.cases), evaluation.per
        (2, 'image')
        >>> report = evaluation.save("scores/")
    """
    pairs = scored_pairs(pairs_in(folder, channels, labels=labels, ignore=ignore, sparse=sparse))
    model = open_model(preset, engine)
    spec, task = model.spec, task_of(model.spec)
    trained_on = TrainingCases() if include_trained else model.training_cases
    found = survey(
        pairs, spec, trained_on, labels=labels, group_by=group_by, channels=channels, spacing=spacing, volume=volume
    )
    network = model.start()

    def score(name: str) -> tuple[list[dict[str, Any]], list[View]]:
        results, truths = [], []
        for pair in found.cases[name]:
            scan, values = pair.read(spec, channels)
            result = network.segment(scan, spacing=spacing, **options)
            if values.min() == IGNORED:  # such pixels count as background in both
                result = replace(result, objects=result.objects.with_mask(result.objects.mask * (values != IGNORED)))
                values = np.maximum(values, 0)
            results.append(result)
            values = values if task.numbers_objects else class_numbers(values, found.classes)
            truths.append(task.annotated(values, spec.classes, scan.is_volume))
        predicted = Objects.stacked([result.objects for result in results]).cleaned(largest)
        if largest:
            masks = np.split(predicted.mask, len(results))
            results = [
                replace(one, objects=one.objects.with_mask(mask)) for one, mask in zip(results, masks, strict=True)
            ]
        side = side_for(len(pairs))
        views = [view for one, truth in zip(results, truths, strict=True) for view in slice_views(one, truth, side)]
        axes = 3 if len(predicted.mask) > 1 else 2
        steps = (results[0].scan.spacing or ())[:axes][::-1] if found.is_calibrated else 1.0
        novelty = joint_novelty([result.novelty for result in results])
        about = {
            "confidence": expected_dice([result.agreement for result in results], novelty, spec.volumetric),
            "unfamiliar": is_unfamiliar(novelty),
        }
        return [{"case": name} | row | about for row in task.score(predicted, Objects.stacked(truths), steps)], views

    names = list(found.cases)
    outcomes = list(overlapped(score, names, progress))
    if unfamiliar := [rows[0]["case"] for rows, _ in outcomes if rows[0]["unfamiliar"]]:
        log.warning("%s", unfamiliar_warning(unfamiliar, spec))
    given = {"labels": labels, "channels": channels, "spacing": spacing, "group_by": group_by, "largest": largest}
    return Evaluation(
        [row for rows, _ in outcomes for row in rows],
        found.per,
        "mm" if found.is_calibrated else "px",
        found.left_out,
        task,
        {name: views for name, (_, views) in zip(names, outcomes, strict=True)},
        {
            "Preset": model.name,
            "Input": os.path.commonpath([pair.image.files[0].absolute() for pair in pairs]),
            "Options": shown_options(given | options),
        },
    )
