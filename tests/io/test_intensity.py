import numpy as np
import pytest
from scipy import ndimage

from kzoo import ImageSpec
from kzoo.io import Intensity, read_scan
from tests.helpers import dice, disc, picture, save

SCANS = ImageSpec(volumetric=True)
HEAD = disc(centre=(32, 32), radius=24)


def seen(pixels, spec=None):
    scan = read_scan(pixels)
    return Intensity.of(scan, spec).apply(scan.pixels)[0, ..., 0]


def textured(rng):
    """A bright lesion in mottled tissue, with noise."""
    lesion = disc(centre=list(rng.uniform(24, 40, 2)), radius=rng.uniform(4, 9))
    tissue = 300 + 400 * ndimage.gaussian_filter(rng.normal(size=(64, 64)), 3)
    return tissue + 700 * ndimage.gaussian_filter(1.0 * lesion, 1) + rng.normal(0, 8, (64, 64))


def with_pixel(pixels, value):
    pixels = pixels.copy()
    pixels[30, 12] = value
    return pixels


def test_an_eight_bit_picture_is_left_as_it_is():
    np.testing.assert_array_equal(seen(picture(disc())), picture(disc()))
    assert np.unique(seen(picture(disc()), ImageSpec(scaling="range"))).tolist() == [0, 255]


def test_a_ramp_spans_the_whole_range_at_any_depth(tmp_path):
    ramp = np.tile(np.linspace(0, 1, 256), (16, 1))
    for top in (600, 1023, 4095, 4096, 16383, 65535):
        np.testing.assert_allclose(seen(save(tmp_path / "a.png", np.uint16(top * ramp))), 255 * ramp, atol=2)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("spec", [None, SCANS])
def test_gain_offset_hot_pixels_and_padding_leave_the_mask_alone(seed, spec):
    rng = np.random.default_rng(seed)
    clean, gain, offset = textured(rng), 10 ** rng.uniform(-4, 1.5), rng.uniform(-3000, 3000)
    far, rim = rng.choice([-3000, 0, 60000]), rng.integers(1, 20)
    changed = {
        "gain and offset": seen(gain * (clean + offset), spec),
        "whole numbers": seen(np.uint16(rng.uniform(0.3, 30) * clean + 500), spec),
        "one pixel": seen(with_pixel(clean, far), spec),
        "padding": seen(np.pad(clean, rim, constant_values=far), spec)[rim:-rim, rim:-rim],
    }
    for name, pixels in changed.items():
        assert dice(pixels > 150, seen(clean, spec) > 150) > 0.97, name


@pytest.mark.parametrize("seed", range(10))
def test_a_scans_background_is_black_whatever_its_value(seed):
    head = textured(np.random.default_rng(seed))
    stripped = np.where(HEAD, head, 0)
    z_scored = np.where(HEAD, (head - head[HEAD].mean()) / head[HEAD].std(), 0)
    padded = np.where(disc(centre=(31.5, 31.5), radius=33), stripped, -2000)
    for other in (z_scored, padded):
        np.testing.assert_allclose(seen(other, SCANS), seen(stripped, SCANS), atol=2)
    assert not seen(stripped, SCANS)[~HEAD].any()


@pytest.mark.parametrize("noise", [0, 0.4, 30])
def test_a_blank_field_stays_dark_and_a_faint_speck_shows(noise, rng):
    blank = rng.normal(400, noise, (256, 256))
    assert seen(np.uint16(blank)).max() < 50 and seen(np.uint16(with_pixel(blank, 60000))).mean() < 25
    speck = disc((256, 256), radius=4)
    assert dice(seen(np.uint16(blank + speck * (20 * noise + 20))) > 128, speck) == 1


@pytest.mark.parametrize(("inside", "outside"), [(900, 100), (100, 900)])
def test_a_drawing_of_two_values_is_black_and_white(inside, outside):
    drawing = np.where(disc() | disc(centre=(60, 5), radius=1), inside, outside)
    for form in (drawing, drawing == 900):
        np.testing.assert_array_equal(seen(form), 255 * (drawing == 900))


def test_a_deep_stack_is_scaled_as_a_whole(rng):
    volume = np.uint16([np.dstack([textured(rng) * disc(radius=60)]) for _ in range(2)])
    volume[0] //= 2
    brightest = Intensity.of(read_scan(volume)).apply(volume).max((1, 2, 3))
    assert 100 < brightest[0] < 135 and brightest[1] == 255


def test_stretch_prepares_a_picture_and_its_deep_copy_alike_and_keeps_their_hue(rng):
    image = np.uint8(picture(disc())[..., None] * [0.7, 0.5, 0.3] + rng.uniform(20, 30, (64, 64, 3)))
    scans = map(read_scan, (image, 257 * image.astype(np.uint16)))
    shallow, deep = (Intensity.of(scan, ImageSpec(scaling="stretch")).apply(scan.pixels) for scan in scans)
    assert np.abs(shallow.astype(int) - deep).max() <= 1
    assert shallow[..., 0].max() == 255 and shallow[..., 2].max() < 140
