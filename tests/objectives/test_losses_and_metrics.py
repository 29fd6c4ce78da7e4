import numpy as np
import pytest
from scipy import special

from kzoo import losses, metrics
from kzoo.objectives.targets import as_targets
from tests.layers.support import numpy

pytestmark = pytest.mark.backend


@pytest.fixture
def batch(rng):
    return np.float32(rng.random((3, 8, 8, 1)) > 0.6), np.float32(rng.normal(size=(3, 8, 8, 1)))


def test_loss_is_soft_dice_plus_cross_entropy(batch):
    masks, logits = batch
    p = special.expit(logits)
    entropy = -np.mean(masks * np.log(p) + (1 - masks) * np.log(1 - p))
    for pooled, axes in ((False, (1, 2, 3)), (True, None)):
        expected = entropy + 1 - np.mean(2 * (p * masks).sum(axes) / (p + masks).sum(axes))
        assert numpy(losses.DiceCrossEntropy(pooled=pooled)(masks, p)) == pytest.approx(expected, abs=1e-3)
        assert numpy(losses.DiceCrossEntropy(True, pooled)(masks, logits)) == pytest.approx(expected, abs=1e-3)


def test_every_encoding_of_a_mask_gives_the_same_loss_and_score(batch):
    masks, p = batch[0], special.expit(batch[1])
    for measure in (losses.DiceCrossEntropy, metrics.Dice):
        values = [
            numpy(measure()(form, p)) for form in (masks, masks[..., 0], np.uint8(255 * masks), 255 * masks[..., 0])
        ]
        np.testing.assert_allclose(values, values[0], rtol=1e-6)


def test_class_indices_equal_one_hot(rng):
    labels, p = rng.integers(3, size=(2, 6, 6)), np.float32(special.softmax(rng.normal(size=(2, 6, 6, 3)), -1))
    loss, one_hot = losses.DiceCrossEntropy(), np.eye(3, dtype="float32")[labels]
    assert numpy(loss(labels, p)) == pytest.approx(numpy(loss(one_hot, p)))
    assert numpy(loss(labels, one_hot)) < 1e-3 and numpy(metrics.IoU()(labels, one_hot)) == 1


@pytest.mark.parametrize("shape", [(3, 8, 1, 1), (1, 8, 8, 1), (3, 8), (3, 8, 8, 2)])
def test_mismatched_shapes_never_broadcast(shape, batch):
    with pytest.raises(ValueError, match="Masks must match"):
        losses.DiceCrossEntropy()(np.zeros(shape, "float32"), batch[1])


def test_sums_do_not_overflow_float16():
    ones = np.ones((1, 512, 512, 1), "float16")
    assert numpy(losses.DiceCrossEntropy()(ones, ones)) < 1e-3 and numpy(metrics.Dice()(ones, ones)) == 1


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.Dice, 2 / 7),
        (metrics.IoU, 1 / 6),
        (metrics.Precision, 1 / 3),
        (metrics.Sensitivity, 1 / 4),
        (metrics.Accuracy, 5 / 10),
        (metrics.FalsePositiveRate, 2 / 6),
        (metrics.FalseNegativeRate, 3 / 4),
    ],
)
def test_metrics_accumulate_weighted_counts(metric, expected):
    truth = np.float32([1, 0, 0, 1, 1, 1, 0, 0, 0, 0]).reshape(2, 1, 5, 1)
    guess = np.float32([1, 1, 1, 0, 0, 0, 0, 0, 0, 0]).reshape(2, 1, 5, 1)
    score = metric.from_config(metric().get_config())
    score.update_state(truth[:1], guess[:1])
    score.update_state(truth, guess, sample_weight=np.float32([0, 1]))
    assert numpy(score.result()) == pytest.approx(expected)


@pytest.mark.parametrize("values", [(1, 2, 100, 200), (1, 2, 128, 255)])
def test_any_label_is_foreground_and_only_soft_edges_are_fractions(values):
    labels = np.repeat(np.repeat(np.uint8([[[0, *values]]]), 4, 1), 4, 2)[..., None]
    outputs = np.zeros(labels.shape, "float32")
    np.testing.assert_array_equal(numpy(as_targets(labels, outputs)), labels > 0)
    edge = np.tile(np.uint8([0] * 8 + [64, 191] + [255] * 10), (1, 4, 1))[..., None]
    np.testing.assert_allclose(numpy(as_targets(edge, outputs)), edge / 255, rtol=1e-6)
