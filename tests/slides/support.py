import csv
import json

import cv2
import numpy as np
import tifffile
import zarr


def write_pyramid(path, pixels, microns=0.5, tile=128, shrinks=(4,), **options):
    """An OME-TIFF as bfconvert lays it out."""
    colour = {"photometric": "rgb" if pixels.ndim == 3 else "minisblack", "tile": (tile, tile), "compression": "zlib"}
    sizes = {"PhysicalSizeX": microns, "PhysicalSizeY": microns}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(pixels, subifds=len(shrinks), metadata=sizes, **colour | options)
        for shrink in shrinks:
            small = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            tiff.write(small, subfiletype=1, **colour | options)
    return path


def nuclei(shape, count, diameter=24, seed=0):
    """A fluorescent field, in which the left three quarters have nuclei."""
    rng, image = np.random.default_rng(seed), np.zeros(shape, np.uint8)
    for y, x in rng.uniform(0, (shape[0], 0.75 * shape[1]), (count, 2)):
        axes = rng.uniform(0.85, 1.15, 2) * diameter
        cv2.ellipse(image, ((x, y), axes, rng.uniform(0, 180)), int(rng.integers(110, 230)), -1)
    return np.uint8(cv2.GaussianBlur(image, (0, 0), 1) + rng.uniform(8, 14, shape))


def outputs_of(out, name):
    """The label image, the features and the table's rows."""
    labels = zarr.open_group(out / f"{name}_labels.ome.zarr", mode="r")["0"][:]
    features = json.loads((out / f"{name}.geojson").read_text())["features"]
    rows = list(csv.DictReader((out / "measurements.csv").read_text("utf-8-sig").splitlines()))
    return labels, features, [row for row in rows if row["image"] == name.replace("=", "'=")]
