import numpy as np
import pytest
from scipy import ndimage

from kzoo.instances.heads import DEPTH, DOWN, INSIDE, OFFSET_UNIT, RIGHT, SIZE, WORKING_DIAMETER
from kzoo.instances.targets import encode_targets
from tests.instances.support import crowd


def test_depth_follows_each_objects_own_distance_transform():
    labels = crowd(128, 24, 20)
    targets = encode_targets(labels)
    assert (targets[..., INSIDE] == (labels > 0)).all()
    assert not targets[labels == 0].any()
    for number in range(1, 21):
        distance = ndimage.distance_transform_edt(labels == number)[labels == number] - 0.5
        assert targets[labels == number, DEPTH] == pytest.approx(distance / distance.max(), abs=0.07)


def test_touching_rectangles_have_their_own_centres_and_sizes():
    labels = np.zeros((30, 40), np.uint32)
    labels[5:16, 3:12], labels[5:26, 12:33] = 4_000_000_000, 7
    targets = encode_targets(labels)
    for number, centre, area in ((4_000_000_000, (10, 7), 99), (7, (15, 22), 441)):
        own = targets[labels == number]
        assert np.abs(np.argwhere(labels == number) + OFFSET_UNIT * own[:, [DOWN, RIGHT]] - centre).max() < 1e-3
        assert WORKING_DIAMETER * np.exp(own[:, SIZE]) == pytest.approx(2 * np.sqrt(area / np.pi), rel=1e-5)


def test_a_disc_cut_by_the_border_keeps_its_size():
    rows, columns = np.mgrid[:60, :60]
    targets = encode_targets((np.hypot(rows, columns) < 30).astype(int))
    assert WORKING_DIAMETER * np.exp(targets[0, 0, SIZE]) == pytest.approx(60, rel=0.06)


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (9, 14)])
def test_empty_and_full_images(number, shape):
    targets = encode_targets(np.full(shape, number))
    assert np.isfinite(targets).all()
    assert (targets[..., [INSIDE, DEPTH]] == number).all()
