"""The built-in presets: stored outputs on every backend, and their scores where the public data is at hand."""

import json

import nibabel
import numpy as np
import pytest
import tifffile
from skimage.data import astronaut

import kzoo
from kzoo.hub.catalogue import BUILT_IN, describe
from tests.helpers import ROOT, drawn_object, write_dicom

every_preset = pytest.mark.parametrize(
    "name", [name for name in kzoo.list_presets() if describe(name)[0].task == "regions"]
)
STORED = ROOT / "tests" / "saved" / "probabilities.json"


def sampled_probabilities(name):
    """Along a row that crosses the object."""
    return kzoo.from_preset(name).predict_on_batch(drawn_object(name)[None])[0, 120, ::2, 0]


@pytest.mark.backend
@every_preset
def test_every_backend_gives_the_stored_probabilities(name):
    stored = json.loads(STORED.read_text())[name]
    assert np.ptp(stored) > 0.3
    np.testing.assert_allclose(sampled_probabilities(name), stored, atol=5e-4)


@every_preset
def test_a_blank_slide_gives_no_contour(name, rng):
    engine = kzoo.from_preset(name)
    for colour in ((0, 0, 0), (255, 255, 255), (128, 128, 128), (220, 190, 210), (210, 160, 140)):
        for noise in (0, 4):
            assert not engine.segment(np.uint8((colour + rng.normal(0, noise, (200, 300, 3))).clip(0, 255))).contours


@pytest.mark.parametrize("name", [name for name in kzoo.list_presets() if "cbam" in name])
def test_a_picture_and_its_deep_copy_give_the_same_mask(name):
    engine, image = kzoo.load_engine(name), np.uint8(0.8 * drawn_object(name))
    mask = engine.segment(image).mask
    assert mask.any()
    for copy in (4 * np.uint16(image), 257 * np.uint16(image), np.float32(image) / 255):
        np.testing.assert_array_equal(engine.segment(copy).mask, mask)


@every_preset
def test_a_photograph_of_a_person_is_unfamiliar_and_next_to_empty(name):
    result = kzoo.load_engine(name).segment(astronaut())
    assert result.unfamiliar and result.mask.mean() < 0.005 and result.confidence < 0.15


def test_presets_stay_small():
    assert sum(path.stat().st_size for path in BUILT_IN.rglob("*") if path.is_file()) < 50e6


@every_preset
def test_each_reproduces_its_stated_dice_and_knows_its_training_cases(name, shared_data):
    data = shared_data / name.rpartition("_")[2]
    evaluation = kzoo.evaluate(data / "test", name)
    assert evaluation.mean() == pytest.approx(describe(name)[1].scores[0].value, abs=0.002) and not evaluation.left_out
    with pytest.raises(kzoo.InputError, match="trained on every one"):
        kzoo.evaluate(data / "train", name)


def scanner_copies(patients, out):
    """Each patient as three NIfTI files and as three DICOM series, each patient in another orientation and range."""
    for number, patient in enumerate(patients):
        count = len(list(patient.glob("*_mask.tif")))
        volume, mask = (
            np.stack([tifffile.imread(patient / f"{patient.name}_{i + 1}{end}.tif") for i in range(count)])
            for end in ("", "_mask")
        )
        axes, gain, offset = (("RAS", 16, 0), ("LPI", 3.7, 50), ("SLA", 120, 1000))[number % 3]
        turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("LPS", axes)))
        flip, orientation = ((np.s_[:], (1, 0, 0, 0, 1, 0)), (np.s_[:, ::-1, ::-1], (-1, 0, 0, 0, -1, 0)))[number % 2]
        parts = {name: gain * volume[..., i].astype(float) + offset for i, name in enumerate(("t1", "flair", "t1ce"))}
        for name, values in (parts | {"mask": mask}).items():
            (out / "nifti").mkdir(exist_ok=True)
            image = nibabel.Nifti1Image(np.float32(values.T), np.diag([-1, -1, 5, 1])).as_reoriented(turn)
            image.header.set_xyzt_units("mm")
            nibabel.save(image, out / "nifti" / f"{patient.name}_{name}.nii")
            write_dicom(out / "dicom" / f"{patient.name}_{name}", values[flip], orientation, (1, 1, 5))
    return out / "nifti", out / "dicom"


def test_lgg_scores_the_same_from_nifti_and_dicom(shared_data, tmp_path):
    patients, engine = sorted((shared_data / "lgg" / "test").iterdir())[:3], kzoo.load_engine("cv_attention_unet_lgg")
    from_tiffs = [kzoo.evaluate(patient, engine, group_by="TCGA").mean() for patient in patients]
    for folder in scanner_copies(patients, tmp_path):
        evaluation = kzoo.evaluate(
            folder, engine, channels={"pre-contrast": "t1", "flair": "flair", "post-contrast": "t1ce"}
        )
        assert evaluation.unit == "mm" and [row["dice"] for row in evaluation.cases] == pytest.approx(
            from_tiffs, abs=0.02
        )
