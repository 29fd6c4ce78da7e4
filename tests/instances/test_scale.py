import cv2
import numpy as np
import pytest
from skimage.measure import label

from kzoo.core.errors import InputError
from kzoo.instances.heads import SIZE
from kzoo.instances.scale import estimate_diameter, typical_diameter, zoom_for
from tests.instances.support import crowd, ideal_heads


def timid_network(views):
    return [timid_heads(view) for view in views]


def timid_heads(view):
    """Thresholds, and like a real network answers with sizes that are too near the working one."""
    assert max(view.shape[:2]) <= 256
    heads = ideal_heads(label(view[..., 0] > 150))
    heads[..., SIZE] *= 0.6
    return heads


def field(places, diameter):
    image = np.tile(np.linspace(0, 80, 1500).astype(np.uint8), (1100, 1))  # unevenly lit
    for place in places:
        cv2.circle(image, place, diameter // 2, 255, -1)
    return image[..., None]


@pytest.mark.parametrize("diameter", [6, 12, 24, 60, 150])
def test_three_objects_in_a_large_field(diameter):
    image = field([(1300, 200), (1100, 900), (200, 700)], diameter)
    assert estimate_diameter(image, timid_network) == pytest.approx(diameter, rel=0.22)


@pytest.mark.parametrize("image", [field([], 0), np.zeros((1, 1, 3), np.uint8), np.zeros((3, 900, 6), np.uint8)])
def test_an_empty_field_has_no_diameter(image):
    assert estimate_diameter(image, timid_network) is None


def test_objects_of_the_working_size_take_one_batch_of_two_looks():
    batches = []
    image = np.uint8(255) * (crowd(300, 24, 4) > 0)[..., None]
    estimate_diameter(image, lambda views: batches.append(len(views)) or timid_network(views))
    assert batches == [2]


def test_one_clump_and_some_specks_do_not_move_the_typical_diameter():
    labels = np.hstack([crowd(100, 20, 8), 10 * crowd(100, 70, 1), 100 * crowd(100, 4, 12)])
    assert typical_diameter(ideal_heads(labels)) == pytest.approx(20, rel=0.1)


def test_zoom():
    assert [zoom_for(diameter) for diameter in (None, 1, 10, 25, 56)] == [1, 5, 2, 1, 0.5]
    for diameter in (0, -3, np.nan, np.inf):
        with pytest.raises(InputError, match="positive number"):
            zoom_for(diameter)
