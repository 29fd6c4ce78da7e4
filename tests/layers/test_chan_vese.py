import keras
import numpy as np
import pytest
from keras import ops
from skimage import color, data, segmentation, transform

from kzoo.layers import ChanVese
from tests.helpers import dice, disc
from tests.layers.support import assert_gradient_matches_differences, gradient, numpy

pytestmark = pytest.mark.backend


def test_converges_to_scikit_images_mask():
    pictures = [data.camera(), data.coins(), color.rgb2gray(data.astronaut()), data.cell(), data.page()]
    images = np.stack([transform.resize(picture, (96, 96)) for picture in pictures])
    level_sets = keras.Sequential([ChanVese(steps=600)]).predict_on_batch(np.float32(images[..., None]))
    for image, level_set in zip(images, level_sets, strict=True):
        assert dice(level_set[..., 0] > 0, segmentation.chan_vese(image, tol=0, max_num_iter=600)) >= 0.99


def test_follows_scikit_images_steps_from_a_given_start(rng):
    image, start = rng.random((20, 24)), rng.normal(size=(20, 24))
    settings = {"mu": 0.1, "lambda1": 2.0, "lambda2": 0.5, "dt": 0.3}
    ours = ChanVese(steps=4, **settings)(*(np.float32(array)[None, ..., None] for array in (image, start)))
    theirs = segmentation.chan_vese(
        image, tol=0, max_num_iter=4, init_level_set=start, extended_output=True, **settings
    )
    np.testing.assert_allclose(numpy(ours)[0, ..., 0], theirs[1], atol=1e-4)


@pytest.mark.parametrize("start", [-1.0, 1.0])
def test_an_empty_regions_mean_is_zero(start, rng):
    image = np.float32(rng.uniform(0, 255, (1, 90, 70, 1)))
    moved = numpy(ChanVese(steps=1, mu=0.0, dt=1.0, rescale=False)(image, np.full_like(image, start)))
    push = start * (image**2 - (image - image.mean()) ** 2)
    np.testing.assert_allclose(moved, start + push / 2, atol=0.1)


def test_its_inputs_are_left_as_they_were(rng):
    image, start = np.float32(rng.random((2, 1, 5, 6, 1)))
    tensors = ops.array(image.copy()), ops.array(start.copy())
    ChanVese(steps=2, rescale=False)(*tensors)
    np.testing.assert_array_equal([numpy(tensor) for tensor in tensors], [image, start])


def test_nu_shrinks_the_inside():
    image = np.float32(disc((32, 32), radius=8))[None, ..., None]
    areas = [(numpy(ChanVese(steps=8, nu=nu)(image, image - 0.5)) > 0).sum() for nu in (0.0, 2.0)]
    assert areas[0] == image.sum() and areas[1] < areas[0] / 2


def test_region_sums_do_not_overflow_float16():
    ones = np.ones((1, 512, 512, 1), "float16")
    assert np.isfinite(numpy(ChanVese(steps=1, rescale=False, dtype="mixed_float16")(ones, ones))).all()


def test_long_runs_are_differentiable_in_their_start(rng):
    layer = ChanVese(steps=12, eta=1e-2, soft_regions=True)
    image = ops.array(np.float32(rng.random((1, 6, 6, 1))))
    assert_gradient_matches_differences(
        lambda start: ops.sum(layer(image, ops.convert_to_tensor(start))), rng.normal(size=(1, 6, 6, 1)), rng
    )


def test_default_gradients_are_finite_for_empty_full_and_one_pixel_masks():
    masks = np.stack([np.zeros((4, 4)), np.ones((4, 4)), disc((4, 4), [1, 1], 0)])[..., None]
    layer = ChanVese(steps=30)
    assert np.isfinite(gradient(lambda mask: ops.sum(layer(mask, mask - 0.5)), masks)).all()
    assert np.isfinite(gradient(lambda mask: ops.sum(layer(mask)), masks)).all()
