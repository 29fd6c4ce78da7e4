import numpy as np
import pytest

from kzoo import InputError, find_contours
from kzoo.contours import chain
from tests.contours.support import random_fields


def edges(points, closed):
    pairs = zip(points, np.roll(points, -1, 0)[: None if closed else -1], strict=False)
    return sorted(sorted(map(tuple, pair)) for pair in pairs)


def test_shuffled_and_flipped_segments_become_the_rings_again(rng):
    for field in random_fields(20):
        rings = find_contours(field)
        segments = [edge[:: rng.choice([1, -1])] for ring in rings for edge in edges(ring, True)]
        chains = chain([segments[index] for index in rng.permutation(len(segments))])
        assert all(found.closed for found in chains)
        assert sorted(edges(*found) for found in chains) == sorted(edges(ring, True) for ring in rings)


def test_open_polylines_that_run_head_to_tail_keep_their_direction(rng):
    line = rng.random((31, 2))
    (found,) = chain([line[3 * start : 3 * start + 4] for start in rng.permutation(10)])
    assert not found.closed
    np.testing.assert_array_equal(found.points, line)


def test_branches_lose_no_segment():
    star = [[(0, 0), tip] for tip in ((1, 0), (0, 1), (-1, 0))]
    assert sorted(len(found.points) for found in chain(star)) == [2, 3] and chain([]) == []


@pytest.mark.parametrize("pieces", [[[(0, 0)]], [[(0, 0), (np.nan, 1)]], [[1, 2]]])
def test_bad_pieces_are_refused(pieces):
    with pytest.raises(InputError):
        chain(pieces)
