import numpy as np
import pytest

from kzoo.core.errors import InputError
from kzoo.instances.matching import Overlaps
from tests.instances.support import crowd


@pytest.fixture(scope="module")
def pair():
    """The truth, and a prediction that is shifted, has four more objects and merges some on the left."""
    prediction = np.roll(crowd(128, 19, 34), (1, 2), (0, 1)) // np.where(np.arange(128) < 40, 2, 1)
    return crowd(128, 20, 30), prediction


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [(0.5, (17, 12, 13, 0.404762, 0.576271, 0.400766)), (0.7, (11, 18, 19, 0.229167, 0.372881, 0.273756))],
)
def test_scores_are_those_of_stardists_matching(pair, threshold, expected):
    overlaps = Overlaps.of(*pair)
    matches = overlaps.matches(threshold)
    counts = matches.found, matches.extra, matches.missed
    assert (*counts, matches.average_precision, matches.f1, matches.panoptic_quality) == pytest.approx(expected, 1e-5)
    assert overlaps.mean_average_precision() == pytest.approx(0.186714, 1e-5)
    assert overlaps.count_error == -1


def test_aggregated_jaccard_is_kumars_algorithm(pair):
    truth, prediction = pair
    predicted = [prediction == number for number in np.unique(prediction)[1:]]
    shared, union, unused = 0, 0, set(range(len(predicted)))
    for own in (truth == number for number in range(1, 31)):
        best = np.argmax([(own & other).sum() / (own | other).sum() for other in predicted])
        if (own & predicted[best]).any():
            shared, union = shared + (own & predicted[best]).sum(), union + (own | predicted[best]).sum()
            unused.discard(best)
        else:
            union += own.sum()
    union += sum(predicted[index].sum() for index in unused)
    assert Overlaps.of(truth, prediction).aggregated_jaccard() == pytest.approx(shared / union)


def test_only_one_of_two_exact_halves_is_matched():
    whole, halves = np.array([[1, 1, 1, 1]]), np.array([[1, 1, 2, 2]])
    assert Overlaps.of(whole, halves).matches().average_precision == 0.5
    assert Overlaps.of(halves, whole).matches().average_precision == 0.5


@pytest.mark.parametrize(("true", "predicted", "score"), [(0, 0, 1), (0, 3, 0), (3, 0, 0)])
def test_empty_images(true, predicted, score):
    overlaps = Overlaps.of(np.full((4, 4), true), np.full((4, 4), predicted))
    assert overlaps.mean_average_precision() == overlaps.matches().f1 == overlaps.aggregated_jaccard() == score


def test_a_hundred_thousand_objects_with_any_numbers():
    truth = 10**9 * np.arange(1, 100_001).reshape(250, 400).repeat(4, 1)
    prediction = truth.copy()
    prediction[:, ::4] = 0
    overlaps = Overlaps.of(truth, prediction)
    assert overlaps.matches().found == 100_000
    assert overlaps.matches().panoptic_quality == overlaps.aggregated_jaccard() == 0.75


def test_refusals(pair):
    with pytest.raises(InputError, match="differ in shape"):
        Overlaps.of(np.ones((2, 3)), np.ones((3, 2)))
    with pytest.raises(InputError, match="threshold"):
        Overlaps.of(*pair).matches(0.3)
