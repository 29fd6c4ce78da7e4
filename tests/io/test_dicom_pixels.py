"""Stored pixels become the right values, or a refusal. The references are the arrays written, and SimpleITK."""

import struct
import tracemalloc
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from kzoo import InputError
from kzoo.io import read_scan
from kzoo.io.reading import read_source
from kzoo.io.sources import source_of
from tests.io.dicom_support import compressed, image, placed, write, write_series

RAMP = np.arange(48 * 64, dtype=np.uint16).reshape(48, 64)
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"
LOSSLESS = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=16),
    uid.JPEGLossless: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=6, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True),
    uid.HTJ2KLossless: partial(imagecodecs.htj2k_encode, reversible=True),
}


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_lossless_frames_come_back_exactly_with_their_sign(syntax, tmp_path, rng):
    frames = rng.integers(-1000, 3000, (3, 48, 64), dtype=np.int16)
    is_signed_stream = syntax in uid.JPEG2000TransferSyntaxes
    streams = map(LOSSLESS[syntax], frames if is_signed_stream else frames.view(np.uint16))
    scan = read_scan(write(tmp_path / "a.dcm", compressed(image(frames), syntax, *streams)))
    np.testing.assert_array_equal(scan.pixels[..., 0], frames)


def test_twelve_bit_jpeg(tmp_path):
    dataset = compressed(image(RAMP), uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(RAMP, 98, bitspersample=12))
    dataset.BitsStored, dataset.HighBit = 12, 11
    scan = read_scan(write(tmp_path / "a.dcm", dataset))
    np.testing.assert_allclose(scan.pixels[0, ..., 0], RAMP, atol=4)
    assert scan.lossy


@pytest.mark.parametrize(
    "name",
    [
        *("MR_small_bigendian", "MR_small_implicit", "MR_small_jpeg_ls_lossless", "MR_small_jp2klossless"),
        *("MR_small_RLE", "image_dfl", "JPGExtended", "SC_rgb_jpeg_gdcm", "SC_rgb_rle_2frame", "examples_jpeg2k"),
    ],
)
def test_pydicoms_files_read_as_itk_reads_them(name):
    theirs = sitk.GetArrayFromImage(sitk.ReadImage(PYDICOM_FILES / f"{name}.dcm"))
    np.testing.assert_allclose(read_scan(PYDICOM_FILES / f"{name}.dcm").pixels.ravel(), theirs.ravel(), atol=1)


def test_only_colour_is_uint8_and_ybr_becomes_rgb(tmp_path):
    rgb = np.full((16, 16, 3), (200, 40, 90), np.uint8)
    dataset = compressed(image(rgb, "RGB"), uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(rgb, 98))
    dataset.PhotometricInterpretation = "YBR_FULL_422"
    colour = read_scan(write(tmp_path / "colour.dcm", dataset)).pixels[0]
    np.testing.assert_allclose(colour.astype(int), rgb, atol=2)
    assert (colour.dtype, read_scan(write(tmp_path / "grey.dcm", image(rgb[..., 0]))).pixels.dtype) == ("u1", "f4")


@pytest.mark.parametrize(
    ("outside", "declared"),
    [
        ([-2000], [("PixelPaddingValue", "SS", -2000)]),
        ([-2000], [("PixelPaddingValue", "US", 63536)]),
        ([30000], [("PixelPaddingValue", "SS", 30000)]),
        ([-2000, -1700, -1500], [("PixelPaddingValue", "SS", -1500), ("PixelPaddingRangeLimit", "SS", -2000)]),
    ],
)
@pytest.mark.parametrize(("colours", "sign"), [("MONOCHROME2", 1), ("MONOCHROME1", -1)])
def test_padding_becomes_the_darkest_real_value_of_the_series(outside, declared, colours, sign, tmp_path, rng):
    volume = rng.integers(100, 900, (3, 6, 6), dtype=np.int16)
    is_padding = rng.random(volume.shape) < np.reshape([0, 0.5, 1], (3, 1, 1))
    for z, pixels in enumerate(np.where(is_padding, rng.choice(outside, volume.shape), volume).astype(np.int16)):
        dataset = placed(pixels, z, colours=colours, RescaleSlope=2, RescaleIntercept=-1024)
        for element in declared:
            dataset.add_new(*element)
        write(tmp_path / f"{z}.dcm", dataset)
    values = sign * (2 * volume - 1024)
    expected = np.where(is_padding, values[~is_padding].min(), values)
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], expected)


def test_a_masks_background_is_not_padding(tmp_path):
    dataset = image(np.eye(4, dtype=np.uint16))
    dataset.add_new("PixelPaddingValue", "US", 0)
    scan = read_source(source_of(write(tmp_path / "a.dcm", dataset)), as_mask=True)
    np.testing.assert_array_equal(scan.pixels[0, ..., 0], np.eye(4))


def assert_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{path.name}.*{message}"):
            read_scan(path)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("claim", [{"Rows": 30000, "Columns": 30000}, {"NumberOfFrames": 100_000}])
@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_small_file_that_claims_a_huge_size_is_refused(syntax, claim, tmp_path):
    dataset = image(RAMP)
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax:
        compressed(dataset, syntax, LOSSLESS[syntax](RAMP))
    dataset.update(claim)
    assert_refused_in_little_memory(write(tmp_path / "a.dcm", dataset), "(cut short|the header says)")


@pytest.mark.parametrize(
    ("syntax", "layout"),
    [(uid.JPEGLosslessSV1, ">2H"), (uid.JPEGLSLossless, ">2H"), (uid.JPEG2000Lossless, ">2I")],
)
def test_a_stream_that_claims_more_than_its_header_is_refused(syntax, layout, tmp_path):
    sides = RAMP.shape[::-1] if syntax == uid.JPEG2000Lossless else RAMP.shape
    stream = bytes(LOSSLESS[syntax](RAMP)).replace(struct.pack(layout, *sides), struct.pack(layout, 30000, 30000))
    assert_refused_in_little_memory(
        write(tmp_path / "a.dcm", compressed(image(RAMP), syntax, stream)), "cannot be read"
    )


def test_missing_frames_are_refused(tmp_path):
    dataset = compressed(image(np.stack([RAMP] * 3)), uid.JPEGLSLossless, *[imagecodecs.jpegls_encode(RAMP)] * 2)
    with pytest.raises(InputError, match=r"a\.dcm.*ends before frame 3 of 3"):
        read_scan(write(tmp_path / "a.dcm", dataset))


def test_a_cut_last_slice_fails_its_series_and_does_not_shorten_it(tmp_path):
    last = write_series(tmp_path, [RAMP] * 3) / "IM2"
    last.write_bytes(last.read_bytes()[:2000])
    with pytest.raises(InputError, match="IM2: is cut short"):
        read_scan(tmp_path)


def test_video_compression_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.dcm.*MPEG-4.*uncompressed"):
        read_scan(write(tmp_path / "a.dcm", compressed(image(RAMP), uid.MPEG4HP41, bytes(64))))


def test_a_cut_jpeg_stream_is_not_filled_in(tmp_path):
    stream = LOSSLESS[uid.JPEGLosslessSV1](RAMP)
    with pytest.raises(InputError, match=r"a\.dcm.*cut short"):
        read_scan(write(tmp_path / "a.dcm", compressed(image(RAMP), uid.JPEGLosslessSV1, stream[: len(stream) // 2])))


def test_an_empty_rescale_changes_nothing(tmp_path):
    scan = read_scan(write(tmp_path / "a.dcm", image(RAMP, RescaleSlope="", RescaleIntercept="")))
    np.testing.assert_array_equal(scan.pixels[0, ..., 0], RAMP)
