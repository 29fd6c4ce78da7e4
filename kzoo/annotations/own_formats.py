"""The table of points and the SVG figure, as kzoo writes them."""

import csv
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from kzoo.annotations.drawing import Drawing, Plane, Shape, ring_of

_COLUMNS = ("slice", "object", "class", "ring", "x", "y")
_SVG = "{http://www.w3.org/2000/svg}"


def read_points(path: Path) -> Drawing:
    """A table with a row for each point."""
    objects: dict[tuple[int, int], dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    names: dict[tuple[int, int], str] = {}
    with path.open(newline="", encoding="utf-8-sig") as file:
        header = file.readline()
        columns = re.findall(r"\w+", header.lower())
        if not set(_COLUMNS) <= set(columns):
            raise ValueError(f"its first line must name the columns {','.join(_COLUMNS)}")
        table = csv.reader(file, delimiter=max(",;\t", key=header.count), skipinitialspace=True)
        for cells in (cells for cells in table if "".join(cells).strip()):
            if len(cells) < len(columns) or "".join(cells[len(columns) :]):
                raise ValueError(f"line {table.line_num + 1} does not have one value for each column")
            row = dict(zip(columns, cells, strict=False))
            key = int(float(row["slice"])), int(float(row["object"]))
            objects[key][row["ring"].strip()].append((row["x"], row["y"]))
            # A leading ' only keeps a spreadsheet from taking the name for a formula.
            names.setdefault(key, re.sub(r"^'(?=\s*[-+=@])", "", row["class"]))
    shapes = [
        Shape(names[index, number], [ring_of(ring) + 0.5 for ring in rings.values()], number, Plane(own=index))
        for (index, number), rings in objects.items()
    ]
    return Drawing(shapes, "displayed")


def read_svg(path: Path) -> Drawing:
    """A figure that no drawing program has saved again, since those rewrite its paths."""
    figure, shapes = ElementTree.parse(path).getroot(), []
    for element in figure:
        commands = element.get("d", "")
        if set(element.keys()) & {"data-object", "transform"} != {"data-object"} or re.search(r"[^MZ0-9. -]", commands):
            raise ValueError("only an SVG file as kzoo wrote it can be read. Correct the mask or the GeoJSON instead")
        rings = [ring_of(ring.split()) for ring in re.findall("M([^Z]*)Z", commands)]
        shapes.append(Shape(element.findtext(f"{_SVG}title"), rings, int(element.attrib["data-object"])))
    return Drawing(shapes, "displayed", (int(figure.attrib["height"]), int(figure.attrib["width"])))
