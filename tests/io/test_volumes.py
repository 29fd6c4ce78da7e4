"""SimpleITK is the independent reader of positions and masks."""

import itertools

import nibabel
import numpy as np
import pydicom
import pytest
import shapely
import SimpleITK as sitk
from pydicom.uid import JPEG2000Lossless, RLELossless

import kzoo
from kzoo import InputError
from kzoo.io import Intensity, find_sources, read_scan
from tests.helpers import disc, write_dicom

MASK = disc((6, 64, 64), [2, 20, 38], 12) & ~disc((6, 64, 64), [2, 20, 38], 3)
VOLUME = np.where(MASK, 900, 100).astype(np.int16)
AXIAL, SAGITTAL, OBLIQUE = (1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1), (0.96, 0.28, 0, -0.28, 0.96, 0)
LPS = np.diag([-0.5, -0.8, 3.0, 1.0])


def nifti(path, volume, axes="LPS", affine=LPS):
    image = nibabel.Nifti1Image(volume.T, affine)
    image.header.set_xyzt_units("mm")
    turn = nibabel.orientations.ornt_transform(nibabel.io_orientation(affine), nibabel.orientations.axcodes2ornt(axes))
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image.as_reoriented(turn), path)
    return path


def itk_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def model_view(scan):
    return Intensity.of(scan).apply(scan.upright(scan.pixels))


def test_every_storage_order_gives_the_model_the_same_slices(tmp_path, rng):
    volume = rng.integers(1000, size=(3, 6, 4), dtype=np.int16)
    for signs in itertools.product("LR", "PA", "SI"):
        for axes in itertools.permutations(signs):
            scan = read_scan(nifti(tmp_path / "a.nii", volume, axes))
            np.testing.assert_array_equal(scan.upright(scan.pixels)[..., 0], volume)
            np.testing.assert_array_equal(scan.from_upright(scan.upright(scan.pixels)), scan.pixels)


@pytest.mark.parametrize("axes", ["RAS", "LPS", "SRP"])
def test_the_mask_comes_back_on_the_sources_grid(axes, tmp_path, bright):
    source = nibabel.load(nifti(tmp_path / "a.nii.gz", VOLUME, axes))
    result = bright.segment(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(result.mask, source.get_fdata() > 500)
    assert result.volume_ml == pytest.approx(MASK.sum() * 1.2e-3)
    result.save(tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "mask.nii.gz").affine, source.affine)
    in_world = sitk.DICOMOrient(sitk.ReadImage(tmp_path / "mask.nii.gz"), "LPS")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(in_world), MASK)


@pytest.mark.parametrize("orientation", [AXIAL, SAGITTAL, OBLIQUE])
def test_shuffled_dicom_is_sorted_and_placed_as_itk_does(orientation, tmp_path, bright):
    theirs = itk_series(write_dicom(tmp_path / "series", VOLUME, orientation))
    result = bright.segment(tmp_path / "series", tiled=True)
    np.testing.assert_array_equal(result.mask, sitk.GetArrayFromImage(theirs) > 500)
    result.save(tmp_path / "mask.nii")
    ours = sitk.ReadImage(tmp_path / "mask.nii")
    for geometry in ("GetOrigin", "GetSpacing", "GetDirection", "GetSize"):
        np.testing.assert_allclose(getattr(ours, geometry)(), getattr(theirs, geometry)(), atol=1e-4)


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (lambda v: 4095 - v, {"PhotometricInterpretation": "MONOCHROME1"}),
        (lambda v: 2 * v + 1024, {"RescaleSlope": 0.5, "RescaleIntercept": -1000}),
        (lambda v: v, {"syntax": RLELossless}),
    ],
)
def test_every_encoding_gives_the_same_model_input(stored, options, tmp_path, rng):
    volume = rng.integers(1000, size=(3, 4, 4))
    plain, other = write_dicom(tmp_path / "a", volume), write_dicom(tmp_path / "b", stored(volume), **options)
    np.testing.assert_array_equal(model_view(read_scan(other)), model_view(read_scan(plain)))


def test_jpeg_2000_is_decoded(tmp_path):
    import imagecodecs

    for path in write_dicom(tmp_path, VOLUME).iterdir():
        dataset = pydicom.dcmread(path)
        frame = imagecodecs.jpeg2k_encode(dataset.pixel_array, codecformat="j2k", reversible=True)
        dataset.PixelData, dataset.file_meta.TransferSyntaxUID = pydicom.encaps.encapsulate([frame]), JPEG2000Lossless
        dataset["PixelData"].VR = "OB"
        dataset.save_as(path)
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], VOLUME)


def test_two_series_in_one_folder_are_told_apart(tmp_path):
    write_dicom(write_dicom(tmp_path, VOLUME), VOLUME[:3])
    assert sorted(len(source.files) for source in find_sources([tmp_path])) == [3, 6]
    with pytest.raises(InputError, match="found 2"):
        read_scan(tmp_path)


def test_a_missing_slice_is_refused(tmp_path):
    read_scan(write_dicom(tmp_path, VOLUME)).files[0].unlink()
    with pytest.raises(InputError, match="missing or repeated"):
        read_scan(tmp_path)


@pytest.mark.parametrize("orientation", [AXIAL, SAGITTAL, OBLIQUE])
def test_rtstruct_refers_to_the_slices_and_fills_back_to_the_mask(orientation, tmp_path, bright):
    image = itk_series(series := write_dicom(tmp_path / "series", VOLUME, orientation))
    bright.segment(series, tiled=True).save(tmp_path / "rt.dcm")
    structures, mask = pydicom.dcmread(tmp_path / "rt.dcm"), np.zeros_like(MASK)
    slices = {header.SOPInstanceUID: header for header in map(pydicom.dcmread, series.iterdir())}
    for contour in structures.ROIContourSequence[0].ContourSequence:
        header = slices[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
        index = image.TransformPhysicalPointToIndex(list(map(float, header.ImagePositionPatient)))[2]
        points = np.array(
            [image.TransformPhysicalPointToContinuousIndex(p) for p in np.reshape(contour.ContourData, (-1, 3))]
        )
        np.testing.assert_allclose(points[:, 2], index, atol=1e-3)
        mask[index] |= shapely.contains_xy(
            shapely.make_valid(shapely.Polygon(points[:, :2]), method="structure", keep_collapsed=False),
            *np.indices((64, 64))[::-1],
        )
    np.testing.assert_array_equal(mask, MASK)
    assert structures.PatientName == header.PatientName and structures.StudyInstanceUID == header.StudyInstanceUID
    assert structures.StructureSetROISequence[0].ReferencedFrameOfReferenceUID == header.FrameOfReferenceUID


def test_channels_in_separate_files_may_differ_in_storage_but_not_in_grid(tmp_path, bright):
    files = {"t1": nifti(tmp_path / "t1.nii", VOLUME[::-1], "RAS"), "flair": nifti(tmp_path / "flair.nii", VOLUME)}
    np.testing.assert_array_equal(
        bright.segment(files).mask, nibabel.load(nifti(tmp_path / "m.nii", VOLUME, "RAS")).get_fdata() > 500
    )
    shifted = LPS + np.eye(4, k=3)
    for other, message in (
        (nifti(tmp_path / "b.nii", VOLUME, affine=shifted), "different grids"),
        (nifti(tmp_path / "c.nii", VOLUME[1:]), "differ in size"),
    ):
        with pytest.raises(InputError, match=f"{other.name}.*t1.nii.*{message}"):
            bright.segment(files | {"t2": other})
    with pytest.raises(InputError, match="needs the channel flair"):
        bright.segment({"t1": files["t1"]})


def test_volumes_train_and_evaluate_in_millimetres(tmp_path, bright):
    nifti(tmp_path / "images" / "a.nii.gz", VOLUME, "RAS")
    nifti(tmp_path / "masks" / "a.nii.gz", np.uint8(np.roll(MASK, 2, 1)), "SLP")
    series = write_dicom(tmp_path / "images" / "b", VOLUME)
    nifti(tmp_path / "masks" / "b.nii", np.uint8(np.roll(MASK, 2, 1)), affine=read_scan(series).affine)
    evaluation = kzoo.evaluate(tmp_path, bright)
    assert (evaluation.per, evaluation.unit) == ("volume", "mm")
    assert [row["hausdorff"] for row in evaluation.cases] == pytest.approx([1.6, 1.6])
    ((images, masks),) = kzoo.data.from_folder(tmp_path, 12, augment=False, spec=bright.spec).as_numpy_iterator()
    np.testing.assert_array_equal(np.roll(images[..., :1] > 127, 2, 1), masks > 0)
