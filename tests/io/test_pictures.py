import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.io import Intensity, read_mask, read_scan
from tests.helpers import disc, picture, save

MASK = disc((40, 56), radius=11)
GREY = picture(MASK) + np.arange(56, dtype=np.uint8) // 2
RGB = np.dstack([GREY] * 3)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


FORMS = {
    "grey.PNG": lambda path: save(path, GREY),
    "rgb.bmp": lambda path: save(path, RGB),
    "rgba.png": lambda path: save(path, np.dstack([RGB, np.full_like(GREY, 255)])),
    "grey-alpha.png": lambda path: Image.fromarray(GREY).convert("LA").save(path),
    "palette.png": lambda path: Image.fromarray(RGB).quantize(256).save(path),
    "palette.tif": lambda path: Image.fromarray(RGB).quantize(256).save(path),
    "lossless.WebP": lambda path: save(path, RGB, lossless=True),
    "16-bit.png": lambda path: save(path, GREY * np.uint16(257)),
    "12-bit-rgb.png": lambda path: path.write_bytes(cv2.imencode(".png", np.uint16(RGB / 255 * 4095 + 0.5))[1]),
    "12-bit.tiff": lambda path: tifffile.imwrite(path, np.uint16(GREY / 255 * 4095 + 0.5), byteorder=">"),
    "float.tif": lambda path: tifffile.imwrite(path, np.float32(GREY / 255)),
    "float-255.TIF": lambda path: tifffile.imwrite(path, np.float64(GREY)),
    "lzw.tif": lambda path: save(path, RGB, compression="tiff_lzw"),
    "rgba.tif": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "planar.tif": lambda path: tifffile.imwrite(path, np.stack([GREY] * 3), photometric="rgb"),
    "white-is-zero.tif": lambda path: tifffile.imwrite(path, ~GREY, photometric="miniswhite"),
    "channels.ome.tif": lambda path: tifffile.imwrite(
        path, np.stack([GREY] * 3), photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "imagej.tif": lambda path: tifffile.imwrite(path, np.stack([GREY] * 3), imagej=True, metadata={"axes": "CYX"}),
    "turned.png": lambda path: save(path, np.rot90(GREY), exif=exif(6)),
    "turned.tif": lambda path: tifffile.imwrite(path, np.rot90(GREY), extratags=[(274, "H", 1, 6)]),
    "jpeg-by-name.jpg": lambda path: save(path, GREY, format="PNG"),
}


@pytest.fixture(scope="module")
def every_form(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms") / "é" / "图"
    folder.mkdir(parents=True)
    for index, (name, write) in enumerate(FORMS.items()):
        write(folder / f"{index}{name}")
        save(folder / f"{index}{name.split('.')[0]}_mask.png", MASK)
    for litter in (".DS_Store", "._0grey.PNG", "Thumbs.db"):
        (folder / litter).write_bytes(b"\0\5\26\7")
    return folder


@pytest.mark.parametrize(("index", "name"), list(enumerate(FORMS)))
def test_every_form_of_a_picture_segments_alike(index, name, every_form, bright):
    result = bright.segment(every_form / f"{index}{name}")
    np.testing.assert_array_equal(result.probability, bright.segment(GREY).probability)


def test_every_form_trains_and_evaluates_alike(every_form, bright):
    ((images, masks),) = kzoo.data.from_folder(
        every_form, len(FORMS), augment=False, spec=bright.spec
    ).as_numpy_iterator()
    assert (images == images[0]).all() and (masks == masks[0]).all() and masks.any()
    scores = [row["dice"] for row in kzoo.evaluate(every_form, bright, group_by="image").cases]
    assert len(scores) == len(FORMS) and len(set(scores)) == 1 and scores[0] > 0.98


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_viewers_do(orientation, tmp_path, rng):
    path = save(tmp_path / "a.jpg", rng.integers(256, size=(4, 6), dtype=np.uint8), exif=exif(orientation))
    np.testing.assert_allclose(read_scan(path).pixels[0, ..., 0], cv2.imread(str(path), 0), atol=1)


def test_sixteen_bit_levels_stay_distinct(tmp_path):
    scan = read_scan(save(tmp_path / "a.png", np.uint16([[0, 256, 4095, 65535]])))
    assert scan.pixels.ravel().tolist() == [0, 256, 4095, 65535]
    assert Intensity.of(scan).apply(scan.pixels).ravel().tolist() == [0, 1, 16, 255]


def test_a_deep_stack_is_scaled_as_a_whole_and_ignores_a_hot_pixel(rng):
    volume = np.uint16(rng.uniform(0, 1, (3, 100, 100, 1)) * np.reshape([300, 1500, 3000], (3, 1, 1, 1)))
    np.testing.assert_allclose(Intensity.of(read_scan(volume)).apply(volume).max((1, 2, 3)), [25, 127, 255], atol=2)
    volume[0, 0, 0] = 60_000
    assert Intensity.of(read_scan(volume)).apply(volume)[2].max() >= 127


@pytest.mark.parametrize("pages", [3, 4, 5])
@pytest.mark.parametrize("page_by_page", [False, True])
def test_grey_pages_are_slices_not_colours(pages, page_by_page, tmp_path, rng):
    stack = rng.integers(256, size=(pages, 8, 8), dtype=np.uint8)
    for part in stack if page_by_page else [stack]:
        tifffile.imwrite(tmp_path / "a.tif", part, photometric="minisblack", append=True)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").pixels, stack[..., None])


def test_four_fluorescence_channels_are_not_rgba(tmp_path, rng):
    tifffile.imwrite(tmp_path / "a.tif", pixels := rng.integers(256, size=(8, 8, 4), dtype=np.uint8))
    with pytest.raises(InputError, match=r"a\.tif: has 4 channels.*--channels"):
        read_scan(tmp_path / "a.tif", ImageSpec())
    picked = read_scan(tmp_path / "a.tif", ImageSpec(), {"red": 3, "green": 0, "blue": 1})
    np.testing.assert_array_equal(picked.pixels[0], pixels[..., [3, 0, 1]])


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"axes": "ZYX", "unit": "inch"}}, None),
        (
            {"imagej": True, "resolution": (2, 4), "metadata": {"axes": "ZYX", "unit": "um", "spacing": 3}},
            (5e-4, 2.5e-4, 3e-3),
        ),
        (
            {"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 2, "PhysicalSizeY": 3, "PhysicalSizeZ": 1}},
            (2e-3, 3e-3),
        ),
    ],
)
def test_spacing_comes_from_a_calibration_and_never_from_dpi(options, spacing, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 8, 8), np.uint8), **options)
    assert read_scan(tmp_path / "a.tif").spacing == (spacing and pytest.approx(spacing))


def test_a_time_series_of_stacks_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 5, 8, 8), np.uint8), imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="more than one axis"):
        read_scan(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.bmp"])
def test_cut_empty_and_missing_files_are_named(name, tmp_path, rng):
    content = save(tmp_path / name, rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).read_bytes()
    for damage in (
        lambda p: p.write_bytes(content[: len(content) // 2]),
        lambda p: p.write_bytes(b""),
        lambda p: p.unlink(),
    ):
        damage(tmp_path / name)
        with pytest.raises(InputError, match=name):
            read_scan(tmp_path / name)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    content = bytearray(save(tmp_path / "a.png", GREY).read_bytes())
    content[16:24] = struct.pack(">II", 45_000, 45_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    tifffile.imwrite(tmp_path / "a.tif", shape=(45_000, 45_000), dtype="uint8")  # a sparse file
    for name in ("a.png", "a.tif"):
        with pytest.raises(InputError, match="past the limit"):
            read_scan(tmp_path / name)


def test_nan_is_refused():
    with pytest.raises(InputError, match="NaN"):
        read_scan(np.float32([[1, np.nan]]))


def test_masks_use_palette_indices_and_pictures_its_colours(tmp_path):
    image = Image.fromarray(np.uint8([[0, 1], [2, 1]]))
    image.putpalette([0, 0, 0, 9, 0, 0, 0, 7, 0])
    image.save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png").pixels.ravel().tolist() == [0, 1, 2, 1]
    assert read_scan(tmp_path / "a.png").pixels[0, 0, 1].tolist() == [9, 0, 0]


MASK_FORMS = {
    "ones.png": lambda path: save(path, np.uint8(MASK)),
    "bilevel.png": lambda path: Image.fromarray(MASK).save(path),
    "bilevel.tif": lambda path: tifffile.imwrite(path, MASK),
    "float.tif": lambda path: tifffile.imwrite(path, np.float32(MASK)),
    "white.jpg": lambda path: save(path, MASK),
    "red.jpg": lambda path: save(path, MASK[..., None] * np.uint8([255, 0, 0]), subsampling=0),
    "lossy.webp": lambda path: save(path, MASK),
    "anti-aliased.png": lambda path: save(path, cv2.GaussianBlur(MASK * np.uint8(255), (3, 3), 0.6)),
    "black-on-clear.png": lambda path: save(path, MASK[..., None] * np.uint8([0, 0, 0, 255])),
    "red-on-clear-white.png": lambda path: save(
        path, np.uint8(np.where(MASK[..., None], (255, 0, 0, 128), (255, 255, 255, 0)))
    ),
}


@pytest.mark.parametrize("name", MASK_FORMS)
def test_every_form_of_a_mask_is_one_label(name, tmp_path):
    MASK_FORMS[name](tmp_path / name)
    labels = read_mask(tmp_path / name).pixels[0, ..., 0]
    assert len(np.unique(labels)) == 2 and ((labels > 0) != MASK).sum() <= 1


@pytest.mark.parametrize("colours", [[0, 128, 255], [0, 1, 2], [(0, 0, 0), (255, 0, 0), (0, 255, 0)]])
def test_lossy_masks_of_several_classes_are_refused(colours, tmp_path):
    with pytest.raises(InputError, match="lossy"):
        read_mask(save(tmp_path / "a.jpg", np.uint8(colours)[np.repeat([[0, 1, 2]] * 16, 16, 1)], quality=95))
