"""YOLO's text files: a line for each object, with its class's number and its polygon as shares of the image."""

import re
from collections.abc import Mapping
from pathlib import Path

from kzoo.annotations.drawing import Drawing, Shape, ring_of

_SLACK = 0.05  # by which editors let a point leave the image
_LEVELS_UP = 2  # from `data/labels/train/a.txt` or `data/train/labels/a.txt` to `data`


def is_yolo(path: Path) -> bool:
    """Whether a text file is empty, or starts with five numbers."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        words = file.read(400).split()[:5]
    return not words or (len(words) == 5 and all(re.fullmatch(r"[-+0-9.,eE]+", word) for word in words))


def class_names(folder: Path) -> dict[int, str]:
    """The names in the nearest `classes.txt` or `.yaml` file at or above a folder of labels, if there is one."""
    import yaml

    for place in [folder.resolve(), *folder.resolve().parents][: _LEVELS_UP + 1]:
        if (place / "classes.txt").is_file():
            return dict(enumerate(map(str.strip, (place / "classes.txt").read_text("utf-8-sig").splitlines())))
        for path in sorted([*place.glob("*.yaml"), *place.glob("*.yml")]):
            try:
                content = yaml.safe_load(path.read_bytes())
            except yaml.YAMLError as error:
                raise ValueError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
            if isinstance(content, dict) and (names := content.get("names")):
                numbered = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in numbered}
    return {}


def read_yolo(path: Path, names: Mapping[int, str]) -> Drawing:
    """The polygons of one image."""
    shapes = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not (words := line.split()):
            continue
        if len(words) < 7:
            raise ValueError(f"line {number} is only a box. Export polygons")
        label, values = int(float(words[0])), [float(word) for word in words[1:]]
        ring = ring_of(values[: len(values) // 2 * 2])  # a prediction ends with its score
        if ring.min() < -_SLACK or ring.max() > 1 + _SLACK:
            raise ValueError(f"line {number} has points outside 0 to 1, which are not shares of the image")
        shapes.append(Shape(names.get(label, f"class{label}"), [ring]))
    return Drawing(shapes, "shares")
