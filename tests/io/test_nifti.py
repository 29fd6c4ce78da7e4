"""NIfTI's units, time axis and claimed size."""

import gzip
import struct
import tracemalloc

import nibabel
import numpy as np
import pytest

from kzoo import InputError
from kzoo.io import read_scan
from tests.helpers import disc

MASK = disc((5, 64, 64), [2, 20, 38], 9)
VOXELS = np.where(MASK, 900, 100).astype(np.int16).T
AFFINE = np.diag([-0.5, -0.8, 3.0, 1.0])


def nifti(path, voxels, *units, affine=AFFINE):
    image = nibabel.Nifti1Image(voxels, affine)
    image.header.set_xyzt_units(*units)
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(("unit", "millimetres"), [("mm", 1), ("micron", 1e-3), ("meter", 1e3)])
def test_spacing_is_in_millimetres(unit, millimetres, tmp_path):
    spacing = read_scan(nifti(tmp_path / "a.nii", VOXELS, unit)).spacing
    assert spacing == pytest.approx(np.multiply([0.5, 0.8, 3], millimetres))


def test_unknown_units_give_pixels_until_the_user_names_a_spacing(tmp_path, bright):
    path = nifti(tmp_path / "a.nii", VOXELS, "unknown")
    result = bright.segment(path)
    assert result.volume_ml is None and {row["unit"] for row in result.measure()} == {"px"}
    result = bright.segment(path, spacing=(1, 1, 2))
    assert result.volume_ml == pytest.approx(MASK.sum() * 2e-3)
    result.save(tmp_path / "mask.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "mask.nii").affine, AFFINE)


def test_one_slice_over_time_is_a_movie_and_so_is_its_mask(tmp_path, bright):
    result = bright.segment(nifti(tmp_path / "a.nii", VOXELS[:, :, None], "mm", "msec"))
    assert result.scan.is_movie and result.volume_ml is None
    result.save(tmp_path / "mask.nii")
    mask = nibabel.load(tmp_path / "mask.nii")
    np.testing.assert_array_equal(mask.get_fdata(), VOXELS[:, :, None] > 500)
    assert mask.header.get_zooms() == pytest.approx((0.5, 0.8, 3, 1e-3))
    assert mask.header.get_xyzt_units() == ("mm", "sec")


def test_a_volumes_fourth_axis_is_channels(tmp_path):
    scan = read_scan(nifti(tmp_path / "a.nii", np.stack([VOXELS, -VOXELS], -1), "mm", "sec"))
    assert scan.is_volume
    np.testing.assert_array_equal(scan.pixels[..., 1], -VOXELS.T)


@pytest.mark.parametrize(("name", "side"), [("a.nii", 1000), ("a.nii.gz", 1000), ("a.nii.gz", 250)])
def test_a_small_file_that_claims_a_huge_size_is_refused(name, side, tmp_path, rng):
    content = bytearray(nibabel.Nifti1Image(rng.random((32, 32, 32), np.float32), AFFINE).to_bytes())
    struct.pack_into("<3h", content, 42, side, side, side)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{name}: is cut short"):
            read_scan(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_a_file_that_was_gzipped_in_parts_is_whole(tmp_path):
    content = nibabel.Nifti1Image(VOXELS, AFFINE).to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    np.testing.assert_array_equal(read_scan(tmp_path / "a.nii.gz").pixels[..., 0], VOXELS.T)
