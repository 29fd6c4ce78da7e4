"""TIFF colours, layouts, calibration and damage, against the arrays that were written, Pillow and scikit-image."""

import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from kzoo import InputError
from kzoo.io import read_scan
from kzoo.io.masks import read_mask
from kzoo.io.scan import Scan
from kzoo.writing.masks import write_mask

PATCHES = np.uint8([[(200, 40, 40), (240, 240, 240), (60, 90, 170)], [(70, 150, 80), (20, 20, 20), (210, 180, 90)]])
RGB = PATCHES.repeat(16, 0).repeat(16, 1)
STACK = np.random.default_rng(0).integers(256, size=(5, 20, 24), dtype=np.uint8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def write_pages(path, pages, **options):
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest, **options)


def centres(pixels):
    return pixels[8::16, 8::16].astype(int)


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
@pytest.mark.parametrize("mode", ["CMYK", "LAB", "YCbCr"])
def test_other_colour_spaces_become_rgb(mode, compression, path):
    Image.fromarray(RGB).convert(mode).save(path, compression=compression)
    if (mode, compression) == ("LAB", "jpeg"):
        with pytest.raises(InputError, match=r"a\.tif: holds Lab colours under JPEG"):
            read_scan(path)
    else:
        np.testing.assert_allclose(centres(read_scan(path).pixels[0]), PATCHES, atol=6)


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
def test_black_ink_darkens_16_bit_cmyk(planarconfig, path):
    inks = np.full((8, 8, 4), (0, 65535, 13107, 32768), np.uint16)
    inks = inks if planarconfig == "contig" else np.moveaxis(inks, -1, 0)
    tifffile.imwrite(path, inks, photometric="separated", planarconfig=planarconfig)
    assert read_scan(path).pixels[0, 0, 0].tolist() == [32767, 0, 26214]


def test_16_bit_lab_agrees_with_scikit_image(path):
    from skimage.color import lab2rgb

    lab = np.array([[(50, 0, 0), (70, -20, 30), (40, 25, -30)]] * 2, float)
    stored = np.rint(lab * (655.35, 256, 256)).astype(np.int32).astype(np.uint16)
    tifffile.imwrite(path, stored, photometric="cielab")
    # scikit-image's white is D65, which moves strong colours by a few levels.
    np.testing.assert_allclose(read_scan(path).pixels[0], lab2rgb(lab) * 255, atol=8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["RGB", "YCbCr"])
def test_the_orientation_tag_is_applied_once(mode, orientation, path):
    Image.fromarray(RGB).convert(mode).save(path, tiffinfo={274: orientation})
    shown = Image.fromarray(RGB)
    shown.getexif()[274] = orientation
    np.testing.assert_allclose(read_scan(path).pixels[0], ImageOps.exif_transpose(shown), atol=3)


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("bits", [1, 2, 4])
def test_few_bits_fill_the_range_in_an_image_and_stay_labels_in_a_mask(bits, photometric, path):
    values = STACK[0] >> (8 - bits)
    packed = np.packbits(np.unpackbits(values[..., None], -1)[..., -bits:].reshape(len(values), -1), -1)
    tifffile.imwrite(path, packed, photometric=photometric, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["ImageWidth"].overwrite(values.shape[1])
        tiff.pages.first.tags["BitsPerSample"].overwrite(bits)
    np.testing.assert_array_equal(read_scan(path).pixels[0, ..., 0], Image.open(path).convert("L"))
    np.testing.assert_array_equal(read_mask(path).pixels[0, ..., 0], values)


def test_alpha_is_dropped_and_other_extra_samples_are_channels(path):
    ramp = np.broadcast_to(np.arange(128, 176, dtype=np.uint8), RGB.shape[:2])
    Image.fromarray(np.dstack([RGB, ramp])).save(path)
    np.testing.assert_array_equal(read_scan(path).pixels[0], RGB)
    tifffile.imwrite(path, np.dstack([RGB, ramp, ~ramp]), photometric="rgb", extrasamples=["unassalpha", "unspecified"])
    np.testing.assert_array_equal(read_scan(path).pixels[0], np.dstack([RGB, ~ramp]))
    darkened = np.rint(RGB * (ramp[..., None] / 255)).astype(np.uint8)
    tifffile.imwrite(path, np.dstack([darkened, ramp]), photometric="rgb", extrasamples=["assocalpha"])
    np.testing.assert_allclose(read_scan(path).pixels[0], RGB, atol=1)


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"compression": "zlib"}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("channels", [1, 2, 5, 7])
def test_an_array_with_channels_last_is_one_picture(channels, options, path, rng):
    tifffile.imwrite(path, pixels := rng.integers(256, size=(64, 48, channels), dtype=np.uint8), **options)
    np.testing.assert_array_equal(read_scan(path).pixels, pixels[None])


def test_narrow_pages_from_another_writer_stay_slices(path):
    write_pages(path, pages := STACK.reshape(20, 20, 6))
    np.testing.assert_array_equal(read_scan(path).pixels[..., 0], pages)


def test_an_array_that_may_be_either_needs_its_axes_named(path):
    pixels = np.zeros((64, 64, 16), np.uint8)
    tifffile.imwrite(path, pixels)
    with pytest.raises(InputError, match=r"a\.tif: .*64 slices or 16 channels"):
        read_scan(path)
    for axes, shape in (("YXC", (1, 64, 64, 16)), ("ZYX", (64, 64, 16, 1))):
        tifffile.imwrite(path, pixels, metadata={"axes": axes})
        assert read_scan(path).pixels.shape == shape


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_only_a_time_axis_makes_a_movie(axes, kind, path):
    tifffile.imwrite(path, STACK, metadata={"axes": axes}, **kind)
    scan = read_scan(path)
    np.testing.assert_array_equal(scan.pixels[..., 0], STACK)
    assert scan.is_movie == (axes == "TYX")


@pytest.mark.parametrize("writer", ["pillow", "array", "appended", "imagej"])
def test_plain_pages_are_slices(writer, path):
    if writer == "pillow":
        write_pages(path, STACK)
    elif writer == "array":
        tifffile.imwrite(path, STACK)
    elif writer == "imagej":  # as ImageJ saves a stack that is no hyperstack
        tifffile.imwrite(path, STACK, description="ImageJ=1.53t\nimages=5\nslices=5\n", metadata=None)
    else:
        for index, page in enumerate(STACK):
            tifffile.imwrite(path, page, append=True, compression="zlib" if index % 2 else None)
    scan = read_scan(path)
    np.testing.assert_array_equal(scan.pixels[..., 0], STACK)
    assert scan.is_volume


@pytest.mark.parametrize("options", [{}, {"metadata": None}])
@pytest.mark.parametrize("step", [2, 3])
def test_a_smaller_page_is_left_out_only_if_it_is_marked_as_a_copy(step, options, path):
    for subfiletype in (1, 0):
        with tifffile.TiffWriter(path) as tiff:
            tiff.write(RGB, **options)
            tiff.write(RGB[::step, ::step], subfiletype=subfiletype, **options)
        if subfiletype:
            np.testing.assert_array_equal(read_scan(path).pixels, RGB[None])
    with pytest.raises(InputError, match=r"a\.tif: holds images of different sizes"):
        read_scan(path)


def test_one_odd_page_among_many_is_noticed(path):
    pages = [STACK[0]] * 12
    write_pages(path, [*pages[:4], STACK[0].T, *pages[5:]])
    with pytest.raises(InputError, match="different sizes"):
        read_scan(path)


def test_each_page_has_its_own_palette(path):
    first, *rest = (Image.fromarray(np.roll(RGB, index, -1)).quantize(6) for index in range(3))
    first.save(path, save_all=True, append_images=rest)
    np.testing.assert_array_equal(read_scan(path).pixels, [np.roll(RGB, index, -1) for index in range(3)])


STACK_WRITERS = {
    "pillow": lambda path: write_pages(path, STACK),
    "lzw": lambda path: write_pages(path, STACK, compression="tiff_lzw"),
    "array": lambda path: tifffile.imwrite(path, STACK),
    "tiled bigtiff": lambda path: tifffile.imwrite(path, STACK, bigtiff=True, tile=(16, 16), compression="zlib"),
    "imagej": lambda path: tifffile.imwrite(path, STACK, imagej=True, metadata={"axes": "ZYX"}),
    "one directory": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "ome": lambda path: tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "ZYX"}),
}


@pytest.mark.parametrize("writer", STACK_WRITERS)
def test_a_stack_cut_anywhere_is_refused_or_whole(writer, path):
    STACK_WRITERS[writer](path)
    content, whole = path.read_bytes(), read_scan(path)
    np.testing.assert_array_equal(whole.pixels[..., 0], STACK)
    for length in range(0, len(content), 53):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read_scan(path).pixels, whole.pixels)  # only padding was cut
        except InputError as error:
            assert "a.tif" in str(error)


def test_pages_that_form_a_loop_are_refused(path):
    write_pages(path, STACK[:1])
    content = bytearray(path.read_bytes())
    (start,) = struct.unpack_from("<I", content, 4)
    (tags,) = struct.unpack_from("<H", content, start)
    struct.pack_into("<I", content, start + 2 + 12 * tags, start)
    path.write_bytes(content)
    with pytest.raises(InputError, match="loop"):
        read_scan(path)


def test_imagej_leaves_out_a_depth_of_one(path):
    tifffile.imwrite(path, STACK, imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "um"})
    assert read_scan(path).spacing == pytest.approx((5e-4, 5e-4, 1e-3))


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
@pytest.mark.parametrize(
    "about",
    [
        {},
        {"spacing": (1e-4, 2e-4, 3e-4)},
        {"spacing": (0.7, 0.9, 1.0), "orientation": 6},
        {"spacing": (0.7, 0.9)},
        {"spacing": (2e-4, 2e-4), "is_movie": True},
    ],
)
def test_a_mask_keeps_its_images_calibration_and_axes(about, dtype, name, tmp_path):
    labels = (STACK // 100).astype(dtype) * (1 if dtype == np.uint8 else 70_000)
    scan = Scan(STACK[..., None], **about)
    write_mask(tmp_path / name, labels, scan)
    mask = read_mask(tmp_path / name)
    np.testing.assert_array_equal(mask.pixels[..., 0], labels)
    assert mask.spacing == (scan.spacing and pytest.approx(scan.spacing)) and mask.is_movie == scan.is_movie
