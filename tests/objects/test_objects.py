import csv
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import measure

from kzoo.objects import Objects
from tests.helpers import disc, picture


def same_partition(ours, theirs):
    pairs = np.unique([ours.ravel(), theirs.ravel()], axis=1)
    return len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1] and ((ours > 0) == (theirs > 0)).all()


def random_classes(seed):
    fields = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(5, 14, 17)), seed % 3 * 0.6)
    return np.uint8(np.digitize(fields, np.percentile(fields, [80, 92])))


@pytest.mark.parametrize("seed", range(15))
def test_objects_are_the_connected_regions_in_3d_or_in_each_frame(seed):
    mask = random_classes(seed)
    volume, movie = (Objects.from_mask(mask, "ab", is_volume) for is_volume in (True, False))
    assert same_partition(volume.instances, measure.label(mask, connectivity=3))
    apart = np.stack([np.where(plane, measure.label(plane) + 1000 * i, 0) for i, plane in enumerate(mask)])
    assert same_partition(movie.instances, apart)
    for objects in (volume, movie):
        assert np.unique(objects.instances).tolist() == list(range(objects.count + 1))
        np.testing.assert_array_equal(objects.simplified(1).instances, objects.instances)


@pytest.mark.parametrize("seed", range(6))
def test_the_largest_object_of_each_class_is_kept(seed):
    mask = random_classes(seed)
    kept, components = Objects.from_mask(mask, "ab", True).cleaned(largest=True), measure.label(mask, connectivity=3)
    assert kept.count == 2
    for label in (1, 2):
        (own,) = np.unique(components[kept.mask == label])
        # An outline's area is up to half a pixel less than the count, in each slice.
        assert (
            (kept.mask == label).sum()
            == (components == own).sum()
            >= np.bincount(components[mask == label]).max() / 1.5
        )


def test_a_volumes_objects_have_one_number_everywhere(bright, tmp_path):
    balls = [disc((9, 64, 64), centre, radius) for centre, radius in (((3, 45, 45), 3), ((5, 15, 15), 2))]
    result = bright.segment(picture(balls[0] | balls[1])[..., None], spacing=(1, 1, 2))
    np.testing.assert_array_equal(result.instances, balls[0] + 2 * balls[1])
    expected = sorted(
        (index, number) for number, ball in enumerate(balls, 1) for index in np.flatnonzero(ball.any((1, 2)))
    )
    assert sorted((row["slice"], row["object"]) for row in result.measure()) == expected
    volumes = {row["object"]: row["object_volume_ml"] for row in result.measure()}
    assert volumes == pytest.approx({1: balls[0].sum() / 500, 2: balls[1].sum() / 500})

    for suffix in (".geojson", ".json", ".csv", ".zip"):
        result.save(tmp_path / f"a{suffix}")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert sorted((f["geometry"]["plane"]["z"], f["properties"]["object"]) for f in features) == expected
    annotations = json.loads((tmp_path / "a.json").read_text())["annotations"]
    assert sorted((found["image_id"] - 1, found["object"]) for found in annotations) == expected
    points = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert sorted({(int(row["slice"]), int(row["object"])) for row in points}) == expected
    names = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert len(set(names)) == len(expected) and {name.split()[1] for name in names} == {"1", "2"}


def test_an_empty_result_has_no_objects(bright):
    result = bright.segment(np.zeros((3, 20, 20, 1), np.uint8), largest=True, spacing=(1, 1, 1))
    assert (result.instances.shape, result.objects.count, result.measure(), result.volume_ml) == ((3, 20, 20), 0, [], 0)


def test_a_result_shows_as_a_picture_in_a_notebook(bright):
    shown = np.array(Image.open(io.BytesIO(bright.segment(picture(disc()))._repr_png_())), int)
    is_coloured = np.ptp(shown, -1) > 50
    assert is_coloured.any() and not is_coloured[disc(radius=11) | ~disc(radius=17)].any()
