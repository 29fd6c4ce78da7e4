"""Whatever kzoo writes reads back to the same pixels."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.segmentation import watershed

import kzoo
from kzoo.io import read_scan
from kzoo.objects import Objects
from kzoo.writing import save_objects
from tests.helpers import save, write_dicom

OUTLINES = ("a.geojson", "a.zip", "a.json", "a.csv")


def blobs(rng, shape, classes=1):
    """Regions with holes, islands and one-pixel necks, which reach the border."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), (0.7, 1.3, 1.3))
    return np.uint8(np.digitize(field, np.quantile(field, np.linspace(0.45, 0.9, classes))))


@pytest.mark.parametrize("name", [*OUTLINES, "a.svg"])
@pytest.mark.parametrize("seed", range(3))
def test_classes_and_numbers_of_an_image(name, seed, tmp_path):
    mask = blobs(np.random.default_rng(seed), (1, 40, 52), 3)
    scan, objects = read_scan(mask[0]), Objects.from_mask(mask, ["=rim 2a", "class1", "Zellkern é"])
    save_objects(tmp_path / name, objects, scan)
    back = kzoo.read_outlines(tmp_path / name, scan, labels={own: own for own in objects.class_names.values()})
    np.testing.assert_array_equal(back.mask, mask[0])
    np.testing.assert_array_equal(back.instances, objects.instances[0])


@pytest.mark.parametrize("name", [*OUTLINES, "a.svg", "a.tif", "a.png"])
def test_touching_objects_keep_their_numbers(name, rng, tmp_path):
    seeds = np.zeros((60, 60), int)
    seeds.flat[rng.choice(seeds.size, 40, replace=False)] = np.arange(1, 41) * 3
    distance = ndimage.distance_transform_edt(seeds == 0)
    labels = watershed(distance, seeds, mask=distance < 6)
    save_objects(tmp_path / name, Objects.from_instances(labels[None], "nucleus"), read_scan(distance))
    np.testing.assert_array_equal(kzoo.read_outlines(tmp_path / name, distance, labels="objects").instances, labels)


def test_sub_pixel_outlines_of_a_model(bright, rng, tmp_path):
    result = bright.segment(np.uint8(ndimage.zoom(rng.uniform(60, 190, (9, 9)), 7).clip(0, 255)))
    for name in OUTLINES:
        result.save(tmp_path / name)
        np.testing.assert_array_equal(kzoo.read_outlines(tmp_path / name, result.scan).mask, result.mask)


STACKS = {
    "volume.tif": lambda path, stack: tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZYX"}),
    "movie.tif": lambda path, stack: tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TYX"}),
    "channels.tif": lambda path, stack: tifffile.imwrite(
        path, np.stack([stack] * 2, 1), imagej=True, metadata={"axes": "ZCYX"}
    ),
    "pages.tif": lambda path, stack: tifffile.imwrite(path, np.stack([stack] * 2, 1), metadata={"axes": "ZCYX"}),
    "series": lambda path, stack: write_dicom(path, stack, (0, 1, 0, 0.6, 0, -0.8)),
}


@pytest.mark.parametrize("kind", STACKS)
def test_slices_of_a_stack(kind, rng, tmp_path):
    mask = blobs(rng, (5, 24, 30), 2)
    STACKS[kind](tmp_path / kind, mask)
    scan = read_scan(tmp_path / kind)
    for name in (*OUTLINES, *["a.dcm"] * (kind == "series")):
        save_objects(tmp_path / name, Objects.from_mask(mask, ["a", "b"], scan.is_volume), scan)
        np.testing.assert_array_equal(kzoo.read_outlines(tmp_path / name, scan).objects.mask, mask, name)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photograph(orientation, rng, tmp_path):
    (tags := Image.Exif())[274] = orientation
    scan = read_scan(save(tmp_path / "image.png", blobs(rng, (1, 20, 31))[0], exif=tags))
    for name in OUTLINES:
        save_objects(tmp_path / name, Objects.from_mask(scan.pixels[..., 0], ["a"]), scan)
        np.testing.assert_array_equal(kzoo.read_outlines(tmp_path / name, scan).mask, scan.pixels[0, ..., 0], name)


@pytest.mark.parametrize("name", [*OUTLINES, "a.svg"])
def test_an_empty_result(name, tmp_path):
    scan = read_scan(np.zeros((5, 6)))
    save_objects(tmp_path / name, Objects.from_mask(np.zeros((1, 5, 6), np.uint8), ["a"]), scan)
    assert kzoo.read_outlines(tmp_path / name, scan).mask.tolist() == [[0] * 6] * 5
