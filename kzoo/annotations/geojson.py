"""GeoJSON as QuPath writes it: a feature collection, a list of features or one feature, in pixels."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from kzoo.annotations.drawing import Drawing, Plane, Shape, classes_from_titles, ring_of

# QuPath 0.2 kept an object's type in its id.
_DETECTIONS = ("detection", "cell", "PathDetectionObject", "PathCellObject")
_CONTAINERS = ("root", "tmaCore", "tma_core", "PathRootObject", "TMACoreObject")
_BOX_POINTS = 5  # four corners, and the first again


def is_geojson(content: Any) -> bool:
    """Whether parsed JSON holds features."""
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in ("Feature", "FeatureCollection")


def read_geojson(content: Any) -> Drawing:
    """The areas among the features. A cell's outline is taken, not its nucleus's."""
    features = list(_features(content))
    skipped: Counter[str] = Counter()
    names = [_class_of(feature) for feature in features]
    if not any(names):
        names = classes_from_titles([_properties(feature).get("name") for feature in features])
    areas = [list(_polygons(feature["geometry"], skipped)) for feature in features]
    starts = np.array([polygons[0][0][0] if polygons else (np.nan, np.nan) for polygons in areas])
    is_detection = np.array([_type_of(feature) in _DETECTIONS for feature in features], bool)
    detected, shapes = starts[is_detection], []
    for position, (feature, name, polygons) in enumerate(zip(features, names, areas, strict=True)):
        # An annotation round detections, or a plain box round other outlines, only says where someone looked.
        is_box = not name and len(polygons) == 1 and len(polygons[0][0]) == _BOX_POINTS
        is_searched = not is_detection[position] and _encloses(polygons, starts if is_box else detected)
        # QuPath marks classes that are no object, such as `Region*`, with a star.
        is_starred = name and name.endswith("*") and name.casefold() != "ignore*"
        if is_searched or is_starred or _type_of(feature) in _CONTAINERS:
            skipped["regions of interest"] += 1
            continue
        plane = feature["geometry"].get("plane") or {}
        place = Plane(z=int(plane.get("z", 0)), t=int(plane.get("t", 0)))
        number = _properties(feature).get("object")
        shapes += [
            Shape(name, rings, number if isinstance(number, int) else str(position), place) for rings in polygons
        ]
    return Drawing(shapes, "stored", skipped=skipped)


def _features(content: Any) -> Iterator[dict[str, Any]]:
    for item in content if isinstance(content, list) else [content]:
        if item["type"] == "FeatureCollection":
            yield from _features(item["features"])
            continue
        feature = item if item["type"] == "Feature" else {"geometry": item}
        if feature.get("geometry"):
            yield feature
        yield from _features(_properties(feature).get("childObjects") or [])


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    return feature.get("properties") or {}


def _type_of(feature: dict[str, Any]) -> Any:
    properties = _properties(feature)
    return properties.get("objectType") or properties.get("object_type") or feature.get("id")


def _class_of(feature: dict[str, Any]) -> str | None:
    found = _properties(feature).get("classification")
    if isinstance(found, dict):
        found = found.get("name") or ": ".join(found.get("names") or ())
    return str(found) if found else None


def _polygons(geometry: dict[str, Any], skipped: Counter[str]) -> Iterator[list[np.ndarray]]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part, skipped)
    elif kind in ("Polygon", "MultiPolygon"):
        for rings in geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]:
            if rings and rings[0]:
                yield [ring_of(ring) for ring in rings]
    elif kind in ("Point", "MultiPoint", "LineString", "MultiLineString"):
        skipped["points" if "Point" in kind else "lines"] += 1
    else:
        raise ValueError(f"{kind!r} is not a type of geometry")


def _encloses(polygons: list[list[np.ndarray]], points: np.ndarray) -> bool:
    if not len(points):
        return False
    import shapely

    return any(shapely.contains_xy(shapely.Polygon(rings[0]), *points.T).any() for rings in polygons)
