"""Every frame lands in its place in space or time. SimpleITK and nibabel are the independent readers."""

import warnings

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from kzoo import InputError
from kzoo.io import find_sources, read_scan
from kzoo.writing.masks import write_mask
from tests.helpers import disc
from tests.io.dicom_support import AXIAL, SAGITTAL, enhanced, image, item, placed, with_csa, write

VOLUME = np.arange(4 * 6 * 8, dtype=np.int16).reshape(4, 6, 8)
BALL = np.where(disc((5, 64, 64), [2, 20, 38], 9), 900, 100).astype(np.int16)
TILTED = (1, 0, 0, 0, 0.8, -0.6)


def assert_same_grid(ours, theirs):
    for geometry in ("GetOrigin", "GetSpacing", "GetDirection", "GetSize"):
        np.testing.assert_allclose(getattr(ours, geometry)(), getattr(theirs, geometry)(), atol=1e-4)


def mask_in_itk(scan, path):
    write_mask(path, np.ones(scan.grid, np.uint8), scan)
    return sitk.ReadImage(path)


def test_an_enhanced_file_lies_where_itk_puts_it(tmp_path):
    path = write(tmp_path / "a.dcm", enhanced(VOLUME, [5, 8, 11, 14]))
    assert_same_grid(mask_in_itk(read_scan(path), tmp_path / "mask.nii"), sitk.ReadImage(path))


def test_enhanced_frames_are_sorted_and_each_has_its_own_rescale(tmp_path):
    order = [2, 0, 3, 1]
    rescales = [item(RescaleSlope=z + 1, RescaleIntercept=-5) for z in order]
    dataset = enhanced(VOLUME[order], [3 * z for z in order], PixelValueTransformationSequence=rescales)
    scan = read_scan(write(tmp_path / "a.dcm", dataset))
    np.testing.assert_array_equal(scan.pixels[..., 0], VOLUME * np.reshape([1, 2, 3, 4], (4, 1, 1)) - 5)
    assert (scan.pages, scan.slice_files, scan.is_volume) == ((1, 3, 0, 2), None, True)
    assert scan.spacing == pytest.approx((0.5, 0.8, 3))


def test_an_rtstruct_refers_to_frames_by_number(tmp_path, bright):
    bright.segment(write(tmp_path / "a.dcm", enhanced(BALL, [12, 9, 6, 3, 0]))).save(tmp_path / "rt.dcm")
    contours = pydicom.dcmread(tmp_path / "rt.dcm").ROIContourSequence[0].ContourSequence
    heights = {int(c.ContourImageSequence[0].ReferencedFrameNumber): c.ContourData[2] for c in contours}
    assert heights == {1: 12, 2: 9, 3: 6, 4: 3, 5: 0}


def test_nuclear_medicine_slices_follow_their_signed_spacing(tmp_path):
    detector = item(ImagePositionPatient=[0, 0, 30], ImageOrientationPatient=list(AXIAL))
    tags = {"SliceVector": [1, 2, 3, 4], "SpacingBetweenSlices": -4, "PixelSpacing": [4, 4]}
    scan = read_scan(write(tmp_path / "a.dcm", image(VOLUME, DetectorInformationSequence=[detector], **tags)))
    np.testing.assert_array_equal(scan.pixels[..., 0], VOLUME[::-1])
    np.testing.assert_allclose(scan.affine[2], [0, 0, 4, 18])


def test_an_ultrasound_loop_is_a_movie_in_millimetres(tmp_path, bright):
    region = item(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaX=0.02, PhysicalDeltaY=0.03)
    tags = {"FrameTime": 40, "SpacingBetweenSlices": 1, "SequenceOfUltrasoundRegions": [region]}
    result = bright.segment(write(tmp_path / "a.dcm", image(BALL, **tags)))
    assert result.scan.is_movie and result.volume_ml is None
    result.save(tmp_path / "mask.nii")
    mask = nibabel.load(tmp_path / "mask.nii")
    np.testing.assert_array_equal(mask.get_fdata()[:, :, 0].T, BALL > 500)
    assert np.take(mask.header.get_zooms(), [0, 1, 3]) == pytest.approx([0.2, 0.3, 0.04])
    with pytest.raises(InputError, match="no time axis"):
        result.save(tmp_path / "rt.dcm")


def test_a_sagittal_cine_is_a_movie_whose_frames_stay_in_their_plane(tmp_path):
    for name, frame in enumerate([2, 0, 3, 1]):
        write(tmp_path / f"{name}.dcm", placed(VOLUME[frame], 0, SAGITTAL, TriggerTime=30 * frame))
    scan = read_scan(tmp_path)
    assert scan.is_movie and scan.spacing == (0.5, 0.8)
    assert [path.stem for path in scan.slice_files] == ["1", "3", "0", "2"]
    np.testing.assert_array_equal(scan.upright(scan.pixels)[..., 0], VOLUME[:, ::-1])


@pytest.mark.parametrize("normal", [1, -1])
def test_a_mosaic_is_unpacked_as_nibabel_unpacks_it(normal, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        from nibabel.nicom.dicomwrappers import wrapper_from_file
    picture = np.block([[VOLUME[0], VOLUME[1]], [VOLUME[2], 0 * VOLUME[3]]])
    dataset = placed(picture, ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"], SpacingBetweenSlices=3)
    csa = {"NumberOfImagesInMosaic": ("US", 3), "SliceNormalVector": ("FD", 0, 0, normal)}
    path = write(tmp_path / "a.dcm", with_csa(dataset, AcquisitionMatrixText=("SH", "6*8"), **csa))
    scan, theirs = read_scan(path), wrapper_from_file(path)
    np.testing.assert_array_equal(scan.pixels[::normal, ..., 0], VOLUME[:3])
    first_tile = 0 if normal == 1 else 2
    np.testing.assert_allclose(scan.affine @ [0, 0, first_tile, 1], theirs.affine[:, 3] * [-1, -1, 1, 1])


def test_a_mosaic_without_its_private_header_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.dcm: is a mosaic"):
        read_scan(write(tmp_path / "a.dcm", placed(VOLUME[0], ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"])))


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (0.1, 0.2)),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.18, 0.18]}, (0.18, 0.18)),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0, 0]}, (0.2, 0.2)),
        ({}, None),
    ],
)
def test_a_radiographs_spacing(tags, spacing, tmp_path):
    assert read_scan(write(tmp_path / "a.dcm", image(VOLUME[0], **tags))).spacing == spacing


def test_a_radiographs_mask_lies_on_it_in_itk(tmp_path):
    dataset = image(VOLUME[0], SOPClassUID=uid.DigitalXRayImageStorageForPresentation, ImagerPixelSpacing=[0.2, 0.1])
    path = write(tmp_path / "a.dcm", dataset)
    assert_same_grid(mask_in_itk(read_scan(path), tmp_path / "mask.nii"), sitk.ReadImage(path))


def test_a_single_slice_is_as_deep_as_it_is_thick(tmp_path):
    scan = read_scan(write(tmp_path / "a.dcm", placed(VOLUME[0], SliceThickness=5)))
    assert scan.spacing == pytest.approx((0.5, 0.8, 5))
    assert mask_in_itk(scan, tmp_path / "mask.nii").GetSpacing() == pytest.approx((0.5, 0.8, 5))


def test_a_tilted_series_mask_opens_in_itk_and_keeps_its_volume(tmp_path, bright):
    files = [write(tmp_path / "s" / f"{z}.dcm", placed(pixels, 5 * z, TILTED)) for z, pixels in enumerate(BALL)]
    result = bright.segment(tmp_path / "s")
    result.save(tmp_path / "mask.nii.gz")
    mask, series = sitk.ReadImage(tmp_path / "mask.nii.gz"), sitk.ReadImage(files)
    assert_same_grid(mask, series)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(series) > 500)
    # Tools that take the sform see the true, sheared grid.
    affine = nibabel.load(tmp_path / "mask.nii.gz").affine
    np.testing.assert_allclose(affine @ [0, 10, 4, 1], [20, -(10 + 8 * 0.8), 20 - 8 * 0.6, 1], atol=1e-4)

    converted = nibabel.Nifti1Image(BALL.T, affine)
    converted.header.set_xyzt_units("mm")
    nibabel.save(converted, tmp_path / "ct.nii")
    again = bright.segment(tmp_path / "ct.nii")
    true_ml = (BALL > 500).sum() * 0.5 * 0.8 * (5 * 0.8) / 1000
    assert [result.volume_ml, again.volume_ml] == pytest.approx([true_ml, true_ml])
    again.save(tmp_path / "again.nii")
    assert_same_grid(sitk.ReadImage(tmp_path / "again.nii"), series)


@pytest.mark.parametrize(
    ("instances", "pages"), [([1, 2, 3], (2, 1, 0)), ([3, 1, 2], (1, 0, 2)), ([None] * 3, (2, 1, 0))]
)
def test_pages_follow_instance_numbers_and_then_names(instances, pages, tmp_path):
    for name, z, instance in zip(["IM8", "IM9", "IM10"], [6, 3, 0], instances, strict=True):
        write(tmp_path / name, placed(VOLUME[0], z, InstanceNumber=instance))
    scan = read_scan(tmp_path)
    assert scan.pages == pages and [path.name for path in scan.slice_files] == ["IM10", "IM9", "IM8"]


def test_an_enhanced_files_echoes_are_separate_inputs(tmp_path):
    echoes = [item(EffectiveEchoTime=time) for time in (10, 80, 10, 80)]
    write(tmp_path / "a.dcm", enhanced(VOLUME, [0, 0, 3, 3], MREchoSequence=echoes))
    scans = {source.name.name: read_scan(source) for source in find_sources([tmp_path])}
    assert {name: scan.pages for name, scan in scans.items()} == {"a_te-10": (0, 2), "a_te-80": (1, 3)}
    np.testing.assert_array_equal(scans["a_te-80"].pixels[..., 0], VOLUME[1::2])
