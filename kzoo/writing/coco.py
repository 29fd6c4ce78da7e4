"""Writes COCO annotations, as run lengths rather than polygons, because COCO's polygons have no holes."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kzoo.core.atomic import write_text
from kzoo.io.scan import Scan
from kzoo.objects import Objects
from kzoo.rings.rasterising import pixel_runs
from kzoo.rings.rings import Rings
from kzoo.writing.placing import place_in_source


def write_coco(path: Path, objects: Objects, scan: Scan) -> None:
    """An image for each slice, and an annotation for each object in it. Categories are the classes."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    _, height, width = scan.grid
    for index, file_name in enumerate(_file_names(scan)):
        images.append({"id": index + 1, "file_name": file_name, "height": height, "width": width})
        if scan.is_stack:
            images[-1]["frame" if scan.is_movie else "slice"] = index
        for annotation in _annotations(objects.rings[index], objects.numbers[index]):
            score = {} if objects.scores is None else {"score": objects.score_of(annotation["object"])}
            annotations.append({"id": len(annotations) + 1, "image_id": index + 1} | annotation | score)
    categories = [{"id": label, "name": name} for label, name in objects.class_names.items()]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    write_text(path, json.dumps(content, separators=(",", ":")))


def _annotations(rings: Rings, numbers: np.ndarray) -> Iterator[dict[str, Any]]:
    height, width = rings.shape
    labels = dict(zip(numbers.tolist(), rings.object_labels.tolist(), strict=True))
    runs = pixel_runs(rings, by_column=True, numbers=numbers)
    for own in np.split(runs, np.flatnonzero(np.diff(runs[:, 0])) + 1) if len(runs) else []:
        number, (_, columns, starts, stops) = int(own[0, 0]), own.T
        counts = np.diff((own[:, 2:] + height * columns[:, None]).ravel(), prepend=0, append=height * width)
        box = [columns[0], starts.min(), columns[-1] + 1 - columns[0], stops.max() - starts.min()]
        yield {
            "category_id": labels[number],
            "object": number,
            "segmentation": {"size": [height, width], "counts": counts.tolist()},
            "area": int((stops - starts).sum()),
            "bbox": np.array(box).tolist(),
            "iscrowd": 0,
        }


def _file_names(scan: Scan) -> list[str]:
    """A name of its own for each slice: its file's, with `#` and its place in the image if that holds several."""
    names = [file.name for file in scan.slice_files] if scan.slice_files else [Path(scan.name).name] * scan.grid[0]
    totals = Counter(names)
    return [name if totals[name] == 1 else f"{name}#{place_in_source(scan, index)}" for index, name in enumerate(names)]
