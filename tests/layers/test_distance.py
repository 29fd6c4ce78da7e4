import keras
import numpy as np
import pytest
from keras import ops
from scipy import ndimage, signal, special

from kzoo.layers import DistanceTransform
from tests.helpers import disc
from tests.layers.support import assert_gradient_matches_differences, gradient, numpy

pytestmark = pytest.mark.backend
exact = ndimage.distance_transform_edt


def transform(masks, **options):
    """Several masks at once, as channels."""
    model = keras.Sequential([DistanceTransform(**options)])
    return np.moveaxis(model.predict_on_batch(np.stack(masks, -1)[None].astype("float32"))[0], -1, 0)


def test_equals_scipy_however_far_from_the_mask(rng):
    masks = [disc((60, 120), [1, 2], 0), *(rng.random((60, 120)) < share for share in (0.001, 0.05, 0.9))]
    for mask, distance in zip(masks, transform(masks), strict=True):
        np.testing.assert_allclose(distance, exact(~mask), rtol=1e-6)


@pytest.mark.parametrize("height", [1, 17, 1030])
def test_each_image_and_channel_is_measured_on_its_own(height, rng):
    masks = rng.random((2, height, 9, 3)) < [0.003, 0.03, 0.5]
    masks[0, 0, 0] = masks[1, -1, -1] = True
    distances = keras.Sequential([DistanceTransform()]).predict_on_batch(np.float32(masks))
    for image, channel in np.ndindex(2, 3):
        np.testing.assert_allclose(distances[image, ..., channel], exact(~masks[image, ..., channel]), rtol=1e-6)


@pytest.mark.parametrize("height", [1100, 16_400])
def test_neighbouring_rows_may_be_nearest_to_opposite_ends(height):
    mask = np.zeros((height, 1), bool)
    mask[[0, -1]] = True
    np.testing.assert_allclose(transform([mask])[0], np.minimum(exact(~mask), 8191), rtol=1e-6)


def test_signed_is_positive_inside_and_right_for_soft_masks():
    mask = disc((40, 40), radius=9)
    expected = exact(mask) - exact(~mask)
    hard, hazy, blurred = transform([mask, 0.1 + 0.8 * mask, special.expit(expected / 2)], signed=True)
    np.testing.assert_allclose(hard, expected, rtol=1e-6)
    for soft in (hazy, blurred):
        np.testing.assert_array_equal(soft > 0, mask)
        np.testing.assert_allclose(soft, expected, atol=1)


def test_works_in_a_graph_traced_without_sizes():
    model = keras.Sequential([keras.Input((None, None, 1)), DistanceTransform()])
    for shape in ((3, 2), (2, 5), (4, 3), (6, 7)):
        mask = disc(shape, [0, 1], 0)
        distance = model.predict_on_batch(mask[None, ..., None].astype("float32"))
        np.testing.assert_allclose(distance[0, ..., 0], exact(~mask), rtol=1e-6)


@pytest.mark.parametrize("shape", [(2, 8300), (8300, 2)])
def test_levels_off_at_its_reach(shape):
    mask = disc(shape, [0, 0], 0)
    np.testing.assert_allclose(transform([mask])[0], np.minimum(exact(~mask), 8191), rtol=1e-6)


def test_an_empty_mask_is_far_from_everywhere():
    np.testing.assert_array_equal(transform([np.zeros((4, 6))]), 10)


def test_a_sharp_kernel_is_stable_for_float16_input():
    mask = np.zeros((1, 16, 4, 1), "float16")
    mask[:, 0] = 1
    distance = numpy(DistanceTransform(radius=7, softness=0.35, dtype="mixed_float16")(mask))[0, :, 0, 0]
    assert distance.dtype == np.float32 and np.isfinite(distance).all()
    np.testing.assert_allclose(distance, np.minimum(range(16), 7), atol=0.4)


@pytest.mark.parametrize("softness", [1e-30, 0.05, 0.2, 1.0, 100.0])
def test_with_a_radius_it_levels_off_there_whatever_the_softness(softness):
    point = disc((18, 20), [3, 4], 0)
    masks = np.float32(np.stack([point, np.zeros_like(point), np.ones_like(point)], -1))[None]
    layer, signed = (DistanceTransform(signed, radius=7, softness=softness) for signed in (False, True))
    distance = numpy(layer(masks))[0]
    np.testing.assert_allclose(distance[..., 0], np.minimum(exact(~point), 7), atol=1e-4)
    assert (distance[..., 1] == 7).all() and (numpy(signed(masks))[..., 1:] == [-7, 7]).all()
    faint = np.concatenate([masks, masks * 1e-5, masks * 1e-36])
    assert np.isfinite(gradient(lambda x: ops.sum(layer(x)), faint)).all()


@pytest.mark.parametrize("softness", [0.04, 0.5])
def test_with_a_radius_it_is_equation_6(softness, rng):
    mask = rng.uniform(0.2, 0.8, (12, 13)) * (rng.random((12, 13)) < 0.1)
    kernel = np.exp(-np.hypot(*np.mgrid[-3:4, -3:4]) / softness)
    nearby = signal.convolve2d(mask, kernel, "same")
    layer = DistanceTransform(radius=3, softness=softness)
    distance = numpy(layer(np.float32(mask)[None, ..., None]))[0, ..., 0]
    np.testing.assert_allclose(distance, np.minimum(-softness * np.log(nearby + 1e-300), 3), atol=1e-5)
    assert_gradient_matches_differences(lambda x: ops.sum(layer(x)), rng.uniform(0.2, 0.8, (1, 4, 4, 1)), rng)


def test_gradients_reach_the_edge_and_stay_finite(rng):
    layer, soft = DistanceTransform(signed=True), np.where(disc((6, 6), radius=2), 0.8, 0.2)[None, ..., None]
    assert_gradient_matches_differences(lambda x: ops.sum(layer(x)), soft + rng.uniform(-0.1, 0.1, soft.shape), rng)
    masks = np.stack([np.zeros((4, 4)), np.ones((4, 4)), disc((4, 4), [1, 1], 0)])[..., None]
    assert np.isfinite(gradient(lambda x: ops.sum(layer(x)), masks)).all()
