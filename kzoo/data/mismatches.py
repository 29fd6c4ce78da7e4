"""The message for a folder whose images and labels do not pair up."""

from collections import defaultdict
from pathlib import Path

from kzoo.core.errors import InputError, listing
from kzoo.data.matching import Matched


def refuse_mismatches(folder: Path, matched: Matched) -> None:
    """Raises unless every image has labels, and all labels an image. It names the files, and a layout that works."""
    unlabelled = [image for image, own in matched.labels.items() if not own]
    problems = {
        "No partner for": list(map(str, unlabelled)),
        "No image for": list(dict.fromkeys(str(annotation.source.files[0]) for annotation in matched.lone)),
        "Ambiguous": [" / ".join(map(str, sources)) for sources in matched.ambiguous],
    }
    if not any(problems.values()) and matched.labels:
        return
    title = "images and masks do not pair up by name." if any(problems.values()) else "holds no images."
    lines = [f"{folder}: {title}", *(f"  {kind}: {listing(names, 12)}" for kind, names in problems.items() if names)]
    if not any(matched.labels.values()):
        lines += _contents(folder, matched)
    image = unlabelled[0].files[0] if unlabelled else Path("a.png")
    stem = unlabelled[0].name.name if unlabelled else image.stem
    mask = ".nii.gz" if ".nii" in image.suffixes else ".png"
    layouts = (
        "Any of these layouts would work:",
        f"  images/{image.name} with masks/{stem}{mask}",
        f"  {image.name} beside {stem}_mask{mask}",
        f"  {image.name} beside {stem}.geojson (QuPath), {stem}.zip (Fiji), {stem}.json (LabelMe) or a COCO file",
    )
    raise InputError("\n".join([*lines, *layouts]))


def _contents(folder: Path, matched: Matched) -> list[str]:
    """A line for each kind of file in each subfolder."""
    kinds = defaultdict(list)
    sources = (*matched.labels, *(annotation.source for annotation in matched.lone))
    for path in (*(file for source in sources for file in source.files), *matched.passed_over):
        if path.is_relative_to(folder):
            kinds[path.parent.relative_to(folder), path.suffix.lower()].append(path.name)
    lines = [f"  {place}/: {listing(names, 3)}" for (place, _), names in kinds.items()]
    return ["It holds:", *lines[:10], *["  ..."] * (len(lines) > 10)] if lines else []
