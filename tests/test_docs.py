"""Runs the Python and `kzoo` examples of each page, in order, with training cut to one small step."""

import re
import shlex

import keras
import nibabel
import numpy as np
import pytest
from typer.testing import CliRunner

from kzoo.cli import app
from kzoo.training import Recipe
from tests.helpers import ROOT, disc, labelled_folder, picture, save, write_dicom

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "slice.tif", np.dstack([picture(disc())] * 3))
    labelled_folder(tmp_path / "my_scans", "abcde")
    labelled_folder(tmp_path / "test_scans", "fg")
    write_dicom(tmp_path / "dicom_series", volume := picture(disc((3, 32, 32), radius=8)))
    (tmp_path / "mri").mkdir()
    for name in ("patient", "mri/a_t1", "mri/a_flair", "mri/a_t1ce"):
        nibabel.save(nibabel.Nifti1Image(volume.T, np.eye(4)), f"{name}.nii.gz")


@pytest.fixture
def short_training(monkeypatch):
    fit = keras.Model.fit
    monkeypatch.setattr(
        Recipe, "__post_init__", lambda self: vars(self).update(epochs=1, steps_per_epoch=1, batch_size=2)
    )
    monkeypatch.setattr(keras.Model, "fit", lambda *args, **options: fit(*args, **options | {"epochs": 1}))
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")  # `kzoo train` would leave it set for later tests


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, readers_folder, short_training):
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for command in re.findall(r"(?:^|&& )kzoo (.*)", code, re.MULTILINE) if language == "sh" else ():
            outcome = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
            assert outcome.exit_code == 0, f"{command}\n{outcome.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace("`", "").replace(" ", "-") for heading in headings]
