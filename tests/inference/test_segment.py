import numpy as np
import pytest
from scipy import ndimage

import kzoo
from kzoo import InputError
from kzoo.inference import Segmentation
from kzoo.inference.tiling import blend_tiles
from kzoo.io import Intensity, Scan, read_scan
from kzoo.tasks import Regions
from tests.helpers import brightness_model, dice, disc, picture, save


@pytest.mark.backend
@pytest.mark.parametrize("shape", [(33, 47), (1, 1), (8, 3), (300, 200)])
def test_everything_comes_back_at_the_inputs_size_and_agrees(shape, bright_preset):
    truth = disc(shape, radius=0.4 * max(shape) + 1)
    result = kzoo.from_preset(bright_preset).segment(picture(truth))
    assert result.mask.shape == result.probability.shape == shape and dice(result.mask, truth) > 0.98
    np.testing.assert_array_equal(result.mask, result.probability > 0.5)
    np.testing.assert_array_equal(result.mask, result.contours.to_mask())


@pytest.mark.backend
def test_volumes_and_new_weights_reach_the_keras_network():
    model, truth = brightness_model(), disc((11, 64, 64), radius=9)
    result = model.segment(picture(truth)[..., None])
    np.testing.assert_array_equal(result.mask, truth)
    np.testing.assert_array_equal([contours.to_mask() for contours in result.contours], truth)
    model.get_layer("head").bias.assign(np.float32([-100]))
    assert not model.segment(picture(truth)[..., None]).mask.any()


def test_grey_in_any_shape_is_grey_repeated(bright):
    grey = picture(disc())
    for form in (grey[..., None], np.dstack([grey] * 3), np.dstack([grey] * 3 + [grey * 0 + 255])):
        np.testing.assert_array_equal(bright.segment(form).probability, bright.segment(grey).probability)
    with pytest.raises(InputError, match="Channels go last"):
        bright.segment(np.zeros((3, 100, 100)))


def test_contours_are_sub_pixel(bright):
    ramp = np.tile(np.arange(64) * 10 - 178, (64, 1)).clip(0, 255).astype(np.uint8)  # crosses 125 at x = 30.3
    assert bright.segment(ramp).contours[0][:, 0].min() == pytest.approx(30.3, abs=0.02)


def test_spacing_reaches_the_measurements(bright):
    in_pixels, in_mm = (bright.segment(picture(disc()), spacing=spacing).measure()[0] for spacing in (None, (0.5, 0.2)))
    assert (in_pixels["unit"], in_mm["unit"], in_mm["class"]) == ("px", "mm", "spot")
    assert in_mm["area"] == pytest.approx(in_pixels["area"] * 0.1) == pytest.approx(disc().sum() * 0.1, rel=0.01)
    assert in_mm["centroid_x"] == pytest.approx(in_pixels["centroid_x"] * 0.5)


def test_cleaning_changes_mask_and_contours_together(bright):
    ring, speck = disc() & ~disc(radius=4), disc(centre=[55, 8], radius=2)
    for options, expected in (
        ({"largest": True}, ring),
        ({"min_area": 20}, ring),
        ({"fill_holes": True}, disc() | speck),
    ):
        result = bright.segment(picture(ring | speck), **options)
        np.testing.assert_array_equal([result.mask, result.contours.to_mask()], [expected, expected])


def test_cleaning_a_simplified_result_leaves_the_mask_whole(bright):
    result = bright.segment(picture(disc())).simplified(2).cleaned(min_area=5)
    np.testing.assert_array_equal(result.mask, disc())
    assert len(result.contours[0]) < 12


def test_a_movie_keeps_the_largest_object_of_each_frame(bright):
    cells = np.stack([disc(centre=(20, 8 + 16 * frame), radius=6) for frame in range(4)])
    movie = Scan(picture(cells | disc(centre=(50, 50), radius=2))[..., None], is_movie=True)
    np.testing.assert_array_equal(bright.segment(movie, largest=True).mask, cells)


def test_several_classes_have_contours_that_fill_back_to_the_mask(rng):
    scan, logits = (
        read_scan(np.zeros((20, 30))),
        np.float32(np.round(ndimage.gaussian_filter(rng.normal(size=(1, 20, 30, 3)), (0, 1, 1, 0)), 1)),
    )
    task, outputs = Regions(), {"logits": logits}
    result = Segmentation(scan, Intensity.of(scan), task.decode(outputs, ("a", "b")), task=task, outputs=outputs)
    np.testing.assert_array_equal([result.contours.to_mask(), result.probability.argmax(-1)], [result.mask] * 2)
    assert {row["class"] for row in result.measure()} == {"a", "b"} and 0 < result.confidence < 0.6


def test_confidence_falls_with_doubt(bright):
    sure, doubtful = picture(disc()), np.where(disc(), 130, 100).astype(np.uint8)
    assert bright.segment(doubtful).confidence < 0.8 < 0.99 < bright.segment(sure).confidence


def test_plot_draws_the_contours(bright):
    result = bright.segment(picture(disc()))
    (path,) = result.plot().collections[0].get_paths()
    np.testing.assert_array_equal(path.vertices[:-1], result.contours[0])


def test_save_never_replaces_the_input(bright, tmp_path):
    before = (path := save(tmp_path / "a.png", picture(disc()))).read_bytes()
    with pytest.raises(InputError, match="the input itself"):
        bright.segment(path).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("shape", [(70, 45), (32, 32), (5, 100), (33, 57)])
def test_tiles_of_an_identity_model_return_the_input(shape):
    ramp = np.float32(np.arange(np.prod(shape))).reshape(*shape, 1)
    np.testing.assert_allclose(blend_tiles(ramp, np.stack, 32, 8, 3), ramp, rtol=1e-6)


def test_tiles_are_scaled_together_and_keep_detail(bright, rng):
    fine = rng.random((150, 230)) > 0.5
    fine[:80, :80] = False
    np.testing.assert_array_equal(bright.segment(np.where(fine, 9000, -500), tiled=True).mask, fine)


def test_a_real_model_leaves_no_seams(rng):
    """CBAM's global pooling gives each tile its own offset, so this measures the steps where tiles end."""
    field = ndimage.gaussian_filter(rng.normal(size=(256, 640)), 12)
    result = kzoo.from_preset("unet_cbam_mlp_isic").segment(np.uint8(np.clip(150 + 1500 * field, 0, 255)), tiled=True)
    steps = np.abs(np.diff(result.outputs["logits"][0, ..., 0], axis=1)).mean(0)
    assert steps[[191, 255, 383, 447]].max() < np.percentile(steps, 99)
