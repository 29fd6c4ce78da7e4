import numpy as np
import pytest
from scipy.special import logit
from skimage.measure import label

from kzoo.instances.decoding import decode_instances
from kzoo.instances.heads import DOWN, INSIDE, OFFSET_UNIT, RIGHT, SIZE
from kzoo.instances.matching import Overlaps
from tests.instances.support import crowd, ideal_heads, same_objects


@pytest.mark.parametrize("diameter", [9, 24, 70])
def test_ideal_heads_give_back_touching_objects(diameter):
    truth = crowd(5 * diameter, diameter, 20)
    assert label(truth > 0).max() < 10
    labels, scores = decode_instances(ideal_heads(truth))
    assert same_objects(labels, truth)
    assert scores == pytest.approx([0.99] * 20)
    assert (np.diff(np.unique(labels, return_index=True)[1][1:]) > 0).all()


def test_noisy_offsets_split_and_merge_nothing():
    truth = crowd(128, 24, 20)
    heads = ideal_heads(truth)
    heads[..., [DOWN, RIGHT]] += np.random.default_rng(0).normal(0, 1.5 / OFFSET_UNIT, (128, 128, 2))
    assert same_objects(decode_instances(heads)[0], truth)


@pytest.mark.parametrize("diameter", [8, 72])
def test_outlines_are_drawn_at_the_images_own_size(diameter):
    side = 5 * diameter
    labels, _ = decode_instances(ideal_heads(crowd(120, 24, 15)), (side, side))
    truth = crowd(side, diameter, 15)
    assert labels.max() == 15
    for number in range(1, 16):
        own, found = truth == number, labels == np.bincount(labels[truth == number]).argmax()
        assert (own & found).sum() / (own | found).sum() > 0.72


def test_an_arm_that_votes_for_itself_joins_its_object():
    truth = np.zeros((40, 70), int)
    truth[8:32, 8:32], truth[17:23, 32:44] = 1, 2
    heads = ideal_heads(truth)
    assert decode_instances(heads)[0].max() == 2
    heads[truth == 2, SIZE] = heads[20, 20, SIZE]  # its pixels know that they are part of something larger
    assert same_objects(decode_instances(heads)[0], truth > 0)


def test_heads_at_half_size_give_outlines_at_full_size():
    truth = crowd(120, 24, 15)
    labels, _ = decode_instances(ideal_heads(truth).reshape(60, 2, 60, 2, 5).mean((1, 3)), stride=2)
    matches = Overlaps.of(truth, labels).matches(0.85)
    assert (matches.found, matches.extra) == (15, 0)


def test_averaged_tiles_leave_no_cut_or_doubled_object():
    truth = crowd(160, 24, 35)
    left, right = ideal_heads(truth[:, :96]), ideal_heads(truth[:, 64:])  # each sees cut objects at its edge
    share = (np.sin(np.linspace(0, np.pi / 2, 32, dtype=np.float32)) ** 2)[:, None]
    heads = np.hstack([left[:, :64], (1 - share) * left[:, 64:] + share * right[:, :32], right[:, 32:]])
    assert same_objects(decode_instances(heads)[0], truth)


def test_doubtful_objects_specks_and_stray_pieces_are_left_out():
    truth = np.zeros((40, 90), int)
    truth[5:25, 5:25], truth[5:25, 30:50], truth[30:34, 60:64], truth[5:13, 70:78] = 1, 2, 3, 4
    heads = ideal_heads(truth)
    heads[truth == 2, INSIDE] = logit(0.6)
    heads[truth == 4, DOWN] += 6 / OFFSET_UNIT
    heads[truth == 4, RIGHT] -= 59 / OFFSET_UNIT  # it votes for the first object
    assert (decode_instances(heads)[0] == (truth == 1)).all()
    assert decode_instances(heads, least_score=0.5)[1] == pytest.approx([0.99, 0.6])


@pytest.mark.parametrize("shape", [(1, 1), (30, 17)])
def test_an_empty_field_has_no_objects(shape):
    labels, scores = decode_instances(ideal_heads(np.zeros(shape, int)), (8, 9))
    assert (labels.shape, labels.any(), len(scores)) == ((8, 9), False, 0)


def test_objects_that_vanish_when_shrunk():
    truth = np.zeros((60, 60), int)
    truth[:10, :10] = 1
    assert decode_instances(ideal_heads(truth), (1, 1))[0].tolist() == [[0]]


def test_more_objects_than_sixteen_bits_can_number():
    among_others = ideal_heads(np.arange(1, 10).reshape(3, 3).repeat(6, 0).repeat(6, 1))[6:12, 6:12]
    heads = np.tile(among_others, (257, 257, 1))
    labels, scores = decode_instances(heads)
    assert len(scores) == 257**2
    assert (labels == np.arange(1, 257**2 + 1).reshape(257, 257).repeat(6, 0).repeat(6, 1)).all()
