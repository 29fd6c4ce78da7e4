import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import directed_hausdorff
from skimage import measure

from kzoo.evaluation import Evaluation, score_masks, surface_distances
from kzoo.evaluation.summary import bootstrap
from kzoo.objectives.scores import DISTANCES, SCORES
from tests.helpers import disc


def blobs(rng, shape):
    return ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > 0.02


@pytest.mark.parametrize(("shape", "spacing"), [((30, 41), (0.5, 2.0)), ((7, 20, 25), (3.0, 0.5, 1.0))])
def test_distances_agree_with_scipys_transform(shape, spacing, rng):
    for _ in range(10):
        masks = blobs(rng, shape), blobs(rng, shape)
        edges = [mask ^ ndimage.binary_erosion(mask) for mask in masks]
        there, back = (ndimage.distance_transform_edt(~b, spacing)[a] for a, b in (edges, edges[::-1]))
        both = np.concatenate([there, back])
        expected = both.max(), max(np.percentile(there, 95), np.percentile(back, 95)), both.mean()
        np.testing.assert_allclose(list(surface_distances(*masks, spacing).values()), expected)


def test_distances_are_monais():
    ball, ring = (
        disc((9, 40, 40), [4, 18, 20], 12),
        disc((9, 40, 40), [5, 21, 19], 14) & ~disc((9, 40, 40), [5, 20, 20], 4),
    )
    from_monai = [5.385165, 3.354102, 0.860309]  # version 1.6.2
    assert list(surface_distances(ball, ring, (2.0, 0.5, 1.0)).values()) == pytest.approx(from_monai, rel=1e-5)


def test_the_directed_distance_is_between_contour_points(rng):
    masks = [np.pad(blobs(rng, (30, 30)), 1) for _ in range(2)]
    points = [np.concatenate(measure.find_contours(mask, 0.5)) * (2, 0.5) for mask in masks]
    assert score_masks(*masks, (2, 0.5))["hausdorff_directed"] == pytest.approx(directed_hausdorff(*points)[0])


def test_overlap_scores():
    scores = score_masks([[1, 1, 1, 0, 0], [0] * 5], [[1, 0, 0, 1, 1], [1, 0, 0, 0, 0]])
    assert [scores[name] for name in SCORES[:7]] == pytest.approx([2 / 7, 1 / 6, 1 / 3, 1 / 4, 1 / 2, 1 / 3, 3 / 4])


@pytest.mark.parametrize(("guess", "status"), [(1, "false alarm"), (0, "missed")])
def test_exactly_one_empty_mask_scores_the_worst(guess, status):
    scores = score_masks(np.full((3, 4), guess), np.full((3, 4), 1 - guess))
    assert scores["status"] == status and scores["fnr"] == 1
    assert {scores[name] for name in ("dice", "iou", "precision", "sensitivity")} == {0}
    assert {scores[name] for name in DISTANCES} == {5}


def summarise(*pairs):
    return Evaluation([{"class": "a"} | score_masks(*pair) for pair in pairs], "image", "px", [])


def test_neither_a_miss_nor_an_empty_case_improves_any_mean():
    good, nothing = (disc(radius=20), disc(radius=12)), np.zeros((64, 64))
    alone, with_empty, with_miss = (
        summarise(good),
        summarise(good, (nothing, nothing)),
        summarise(good, (nothing, disc(radius=2))),
    )
    for score in SCORES:
        sign = -1 if score in ("fpr", "fnr", *DISTANCES) else 1
        assert with_empty.mean(score) == alone.mean(score) and sign * with_miss.mean(score) <= sign * alone.mean(score)
    assert "1 missed" in str(with_miss) and "1 empty in both" in str(with_empty)


def test_intervals_agree_with_scipys_bootstrap(rng):
    from scipy import stats

    values = rng.beta(8, 2, 40)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=rng).confidence_interval
    assert bootstrap(values) == pytest.approx((values.mean(), *theirs), abs=0.004)
