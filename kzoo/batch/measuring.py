"""Measures masks or outlines that exist already: what `kzoo measure` does."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kzoo.annotations.placing import extent_of
from kzoo.batch.drawn import named_classes, outlined
from kzoo.batch.folder import OutputFolder
from kzoo.batch.naming import output_names
from kzoo.batch.outputs import findings_of
from kzoo.batch.summaries import MEASUREMENTS, REPORT, SUMMARY, Entry, write_entries
from kzoo.core.atomic import AnyPath
from kzoo.core.errors import InputError
from kzoo.core.messages import log
from kzoo.core.workers import Progress, overlapped
from kzoo.data.annotation import Annotation, deciding
from kzoo.data.labels import Classes, Labels, find_classes
from kzoo.data.mask_facts import MaskFacts
from kzoo.data.matching import Matched, match_up
from kzoo.data.mismatches import refuse_mismatches
from kzoo.data.object_masks import holds_objects
from kzoo.data.pairing import Ignore, Pair, legend_of
from kzoo.io import Scan, read_mask, read_scan
from kzoo.io.scan import as_spacing, check_size
from kzoo.io.sources import Channels, describe_passed_over
from kzoo.io.texture import is_plainly_image
from kzoo.objects.measuring import unit_of
from kzoo.report.page import Heading, shown_options

_GREY = np.uint8(110)  # in which a mask without an image is shown


@dataclass(frozen=True)
class Measured:
    """How `measure` went: the page to open, how many images are in it, and a message for each that is not."""

    report: Path
    count: int
    failed: list[str]


def measure(
    folder: AnyPath,
    out: AnyPath,
    *,
    labels: Labels | None = None,
    ignore: Ignore = (),
    channels: Channels | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    progress: Progress | None = None,
) -> Measured:
    """Writes `segment`'s tables and report for a folder of masks or outlines. Without images they lack intensities.

    Args:
        folder: In any layout that `kzoo.data.find_pairs` knows, such as `segment`'s results after corrections.
        out: The folder to write.
        labels: As in `kzoo.data.from_folder`, and so are `ignore` and `channels`.
        spacing: Millimetres between pixels, in place of the files'.
        unit: `"mm"`, `"um"` or `"px"`. Defaults to micrometres for numbered objects, and otherwise millimetres.
        progress: Called with the images done and their total.

    Example:
        >>> kzoo.measure("test_scans/", "measured/").count
        2
    """
    unit_of(None if spacing is None else as_spacing(spacing), unit or "px")  # refused once, not for each image
    matched = match_up(Path(folder), channels)
    lone = _without_images(Path(folder), matched)
    forms = matched.labels | {annotation.source: [annotation] for annotation in lone}
    legend = legend_of(list(forms.values()), matched.description, labels, ignore)
    pairs = [Pair(image, tuple(own), legend) for image, own in forms.items()]
    as_objects = holds_objects(pairs, labels)
    classes = _classes(pairs, labels, as_objects)
    target = OutputFolder(Path(out), "measure")
    target.claim([Path(folder)], (MEASUREMENTS, SUMMARY, REPORT))
    if matched.passed_over:
        log.warning("%s", describe_passed_over(matched.passed_over))
    names = output_names([replace(pair.image, name=pair.image.case) for pair in pairs])

    def attempt(index: int) -> Entry | str:
        pair, kept = pairs[index], Path(scratch, str(index))
        try:
            scan = read_scan(pair.image) if pair.image in matched.labels else _stand_in(pair.annotations[0])
            scan = scan.with_spacing(spacing)
            form = deciding(pair.annotations, scan, legend, as_objects)
            result = outlined(form, scan, legend, classes, as_objects, unit or ("um" if as_objects else "mm"))
        except InputError as error:
            log.error("%s", error)
            return str(error)
        kept.write_text(json.dumps(findings_of(result, len(pairs), outlines=form.source.files[0].name)))
        return Entry(str(names[index]), str(pair.image), lambda: json.loads(kept.read_bytes()))

    with TemporaryDirectory(dir=target.own) as scratch:
        outcomes = list(overlapped(attempt, range(len(pairs)), progress))
        entries = [outcome for outcome in outcomes if isinstance(outcome, Entry)]
        failed = [outcome for outcome in outcomes if isinstance(outcome, str)]
        options = shown_options(
            {"labels": labels, "ignore": ignore, "channels": channels, "spacing": spacing, "unit": unit}
        )
        heading = Heading("Measurements", {"Input": folder, "Options": options}, {"Failed": failed})
        with target.locked():
            report = write_entries(target, heading, entries, matched.passed_over).paths[REPORT]
    return Measured(report, len(entries), failed)


def _without_images(folder: Path, matched: Matched) -> list[Annotation]:
    """Takes the labels that have no image out of `matched`, and passes over the images that have no labels."""
    unlabelled = [image for image, own in matched.labels.items() if not own]
    if not matched.lone and not any(matched.labels.values()):  # then the pictures may be masks themselves
        if unlabelled and not any(is_plainly_image(image.files[0]) for image in unlabelled):
            matched.labels.clear()
            return list(map(Annotation, unlabelled))
        refuse_mismatches(folder, matched)
    if matched.ambiguous or (matched.lone and unlabelled):  # some were meant for each other
        refuse_mismatches(folder, matched)
    for image in unlabelled:
        del matched.labels[image]
        matched.passed_over[image.files[0]] = "without labels"
    return matched.lone


def _classes(pairs: Sequence[Pair], labels: Labels | None, as_objects: bool) -> Classes:
    """Masks are read for their values, unless the folder names those."""
    legend, masks = pairs[0].legend, [pair.annotations[0] for pair in pairs]
    masks = [mask for mask in masks if not (mask.drawing or mask.classes)]
    if as_objects or not masks:
        return named_classes(legend, labels)

    def facts(mask: Annotation) -> MaskFacts:
        try:
            return MaskFacts.of(mask.read(read_mask(mask.source), legend, as_objects=False))
        except InputError:  # it is named when it is measured
            return MaskFacts([0])

    found = [*overlapped(facts, masks), MaskFacts([0, *legend.names])]
    return find_classes(found, labels, legend.names) if any(any(one.values) for one in found) else {"object": (1,)}


def _stand_in(annotation: Annotation) -> Scan:
    """A picture for labels that have no image. It has no channels to measure."""
    if annotation.drawing:
        name = str(annotation.source.files[0])
        check_size(name, grid := extent_of(annotation.drawing(), name))
        scan = Scan(np.zeros((*grid, 1), np.uint8), name)
    else:
        scan = read_mask(annotation.source)
    return replace(scan, pixels=(scan.pixels > 0) * _GREY, unpicked=scan.pixels[..., :0])
