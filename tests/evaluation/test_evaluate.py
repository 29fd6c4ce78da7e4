import json

import numpy as np
import pytest

import kzoo
from kzoo import InputError
from kzoo.core.spec import Provenance
from kzoo.data.pairing import fingerprint
from kzoo.io import read_scan
from tests.helpers import brightness_model, dice, disc, labelled_folder, picture, run_kzoo, save

BALL = disc((12, 64, 64), [5, 30, 30], 4)


def write_patients(folder, pattern):
    for patient in "ab":
        for index in range(12):
            save(folder / f"{pattern.format(patient, index)}.png", picture(BALL[index]))
            save(folder / f"{pattern.format(patient, index)}_mask.png", np.roll(BALL, 1, 0)[index])
    return folder


@pytest.mark.parametrize("pattern", ["{}/{}", "scan_{}_{}", "site/{}/images/{}"])
def test_patients_are_scored_as_volumes_in_slice_order(pattern, tmp_path, bright):
    evaluation = kzoo.evaluate(write_patients(tmp_path, pattern), bright, spacing=(1, 1, 0.25))
    assert (len(evaluation.cases), evaluation.unit) == (2, "mm")
    assert evaluation.mean() == pytest.approx(dice(BALL, np.roll(BALL, 1, 0))) and evaluation.mean("hausdorff") == 0.25
    assert kzoo.evaluate(tmp_path, bright, spacing=0.5).unit == "px"
    assert len(kzoo.evaluate(tmp_path, bright, group_by="image").cases) == 24


@pytest.mark.parametrize("pattern", ["{}/{}", "scan_{}_{}"])
def test_names_alone_never_make_a_volume(pattern, tmp_path):
    for_photographs = brightness_model(stand_in=None)
    assert len(kzoo.evaluate(write_patients(tmp_path, pattern), for_photographs).cases) == 24
    assert len(kzoo.evaluate(tmp_path, for_photographs, volume=True).cases) == 2


def test_kinds_of_image_are_not_patients_even_to_a_preset_for_scans(tmp_path, bright):
    labelled_folder(tmp_path, [f"{kind}_{n}" for kind in ("control", "treated") for n in range(4)])
    assert len(kzoo.evaluate(tmp_path, bright).cases) == 8


def test_patients_of_one_site_are_not_one_volume(tmp_path, bright):
    for site in ("north", "south"):
        write_patients(tmp_path / site, "{}/{}")
    assert len(kzoo.evaluate(tmp_path, bright).cases) == 4


def test_largest_is_taken_over_a_patients_whole_volume(tmp_path, bright):
    write_patients(tmp_path, "{}/{}")
    clean = kzoo.evaluate(tmp_path, bright).mean()
    save(tmp_path / "a" / "11.png", picture(disc(radius=3)))
    stray, filtered = (kzoo.evaluate(tmp_path, bright, largest=largest) for largest in (False, True))
    assert stray.mean() < clean == filtered.mean()
    assert stray.views["a"][11]["prediction"] and not filtered.views["a"][11]["prediction"]


def test_cases_it_was_trained_on_are_left_out(tmp_path):
    labelled_folder(tmp_path, ["ISIC_1_downsampled", "ISIC_12", "renamed", "fresh"])
    model, images = brightness_model(), (fingerprint(read_scan(tmp_path / "renamed.png")),)
    model.lineage.describe(model, Provenance(public_cases=("isic_1",), public_images=images))
    evaluation = kzoo.evaluate(tmp_path, model)
    assert sorted(evaluation.left_out) == ["ISIC_1_downsampled", "renamed"] and "Left out 2" in str(evaluation)
    assert len(kzoo.evaluate(tmp_path, model, include_trained=True).cases) == 4


def test_masks_with_more_labels_than_classes_need_a_choice(tmp_path, bright):
    save(tmp_path / "a.png", picture(disc(radius=5)))
    save(tmp_path / "a_mask.png", np.uint8(disc()) + disc(radius=5))
    with pytest.raises(InputError, match="--labels"):
        kzoo.evaluate(tmp_path, bright)
    assert kzoo.evaluate(tmp_path, bright, labels=[2]).mean() == 1


def test_the_command_prints_a_table_and_writes_strict_json(tmp_path, bright, bright_preset):
    labelled_folder(tmp_path / "data", "ab")
    for name in ("blank", "blank_mask"):
        save(tmp_path / "data" / f"{name}.png", np.zeros((9, 9), np.uint8))
    finished = run_kzoo("evaluate", "data", "--preset", bright_preset, cwd=tmp_path)
    assert "3 cases, per image" in finished.stdout and "1.0000 to 1.0000" in finished.stdout, finished.stderr
    out = tmp_path / "kzoo-evaluation"
    saved = json.loads((out / "evaluation.json").read_text(), parse_constant=pytest.fail)
    assert [case["dice"] for case in saved["cases"]] == [1, 1, None]
    assert len((out / "cases.csv").read_text().splitlines()) == 4
