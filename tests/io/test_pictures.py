import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.io import read_scan
from kzoo.io.masks import read_mask
from tests.helpers import disc, picture, run_python, save

MASK = disc((40, 56), radius=11)
GREY = picture(MASK) + np.arange(56, dtype=np.uint8) // 2
RGB = np.dstack([GREY] * 3)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def with_palette():
    """Its indices run against its greys."""
    picture = Image.fromarray(255 - GREY)
    picture.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    return picture


FORMS = {
    "grey.PNG": lambda path: save(path, GREY),
    "rgb.bmp": lambda path: save(path, RGB),
    "rgba.png": lambda path: save(path, np.dstack([RGB, np.full_like(GREY, 255)])),
    "grey-alpha.png": lambda path: Image.fromarray(GREY).convert("LA").save(path),
    "palette.png": lambda path: with_palette().save(path),
    "palette.tif": lambda path: with_palette().save(path),
    "grey.gif": lambda path: save(path, GREY),
    "cmyk.tif": lambda path: Image.fromarray(RGB).convert("CMYK").save(path),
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
    if result.scan.pixels.dtype == np.uint8:
        np.testing.assert_array_equal(result.probability, bright.segment(GREY).probability)
    else:  # stretched, which may round differently
        np.testing.assert_allclose(result.probability, bright.segment(np.float32(GREY)).probability, atol=0.02)
        np.testing.assert_array_equal(result.mask, bright.segment(GREY).mask)


def test_every_form_trains_and_evaluates_alike(every_form, bright):
    ((images, masks),) = kzoo.data.from_folder(
        every_form, len(FORMS), augment=False, spec=bright.spec
    ).as_numpy_iterator()
    assert np.corrcoef(images.reshape(len(FORMS), -1)).min() > 0.999  # the deep ones are stretched
    assert (masks == masks[0]).all() and masks.any()
    scores = [row["dice"] for row in kzoo.evaluate(every_form, bright, group_by="image").cases]
    assert len(scores) == len(FORMS) and min(scores) > 0.98


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_viewers_do(orientation, tmp_path, rng):
    path = save(tmp_path / "a.jpg", rng.integers(256, size=(4, 6), dtype=np.uint8), exif=exif(orientation))
    np.testing.assert_allclose(read_scan(path).pixels[0, ..., 0], cv2.imread(str(path), 0), atol=1)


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


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.bmp", "a.gif"])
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


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.bmp", "a.gif"])
@pytest.mark.filterwarnings("error")
def test_pillows_size_limit_does_not_apply(name, tmp_path, monkeypatch):
    path = save(tmp_path / name, RGB, disposal=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_scan(path).grid == (1, *GREY.shape) and Image.MAX_IMAGE_PIXELS == 10


def test_importing_leaves_pillows_size_limit_alone():
    limit = "print(Image.MAX_IMAGE_PIXELS)"
    before, after = run_python(f"from PIL import Image; {limit}; import kzoo.io.tiff.reading; {limit}").split()
    assert before == after


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.gif"])
def test_animations_are_refused(name, tmp_path):
    save(tmp_path / name, RGB, save_all=True, append_images=[Image.fromarray(~RGB)])
    with pytest.raises(InputError, match=f"{name}: an animation"):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("values", [(0, 255), (0, 1, 2), (0, 128, 255), (255,)])
def test_a_gif_mask_has_the_values_that_were_saved(values, tmp_path):
    labels = np.uint8([values] * 8).repeat(8, 1)
    np.testing.assert_array_equal(read_mask(save(tmp_path / "a.gif", labels)).pixels[0, ..., 0], labels)


@pytest.mark.parametrize("lossless", [False, True])
def test_webp_says_whether_it_is_lossy_and_is_turned(lossless, tmp_path):
    scan = read_scan(path := save(tmp_path / "a.webp", RGB, lossless=lossless, exif=exif(6)))
    assert scan.lossy != lossless
    np.testing.assert_array_equal(scan.pixels[0], np.rot90(Image.open(path), -1))
