import pytest

from kzoo.inference.confidence import Agreement, expected_dice


def test_the_same_doubt_counts_for_more_in_a_scan_than_in_a_picture():
    halves = [Agreement(shared=45, total=50, slices=1, overconfidence=2)] * 2
    assert expected_dice(halves, None, are_slices=False) == pytest.approx(0.81)
    assert expected_dice(halves, None, are_slices=True) == pytest.approx(0.6561)
