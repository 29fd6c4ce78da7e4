"""Runs the examples in the docs and the docstrings, with training cut to one small step."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex

import keras
import nibabel
import numpy as np
import pytest
from typer.testing import CliRunner

import kzoo
from kzoo.cli import app
from kzoo.training import Recipe
from tests.helpers import ROOT, brightness_model, disc, labelled_folder, picture, save, write_dicom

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

    def fit_once(model, *args, **options):
        model.run_eagerly = True  # tracing a network takes far longer than one step
        return fit(model, *args, **options | {"epochs": 1})

    monkeypatch.setattr(keras.Model, "fit", fit_once)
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


def modules():
    names = (found.name for found in pkgutil.walk_packages(kzoo.__path__, "kzoo."))
    return [kzoo, *(importlib.import_module(name) for name in names if name != "kzoo.__main__")]


def test_docstring_examples_run(readers_folder, short_training):
    brightness_model().save_to_preset("my_model")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for module in modules():
        for example in doctest.DocTestFinder().find(module, extraglobs={"keras": keras, "kzoo": kzoo, "np": np}):
            if example.examples:
                example.globs["model"] = brightness_model()
                runner.run(example)
    assert runner.tries > 50 and not runner.failures


def test_every_public_method_has_or_inherits_a_docstring():
    owners = {owner for module in modules() for _, owner in inspect.getmembers(module, inspect.isclass)}
    missing = [
        f"{owner.__name__}.{name}"
        for owner in owners
        if owner.__module__.startswith("kzoo") and not owner.__name__.startswith("_")
        for name, member in vars(owner).items()
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
        if not inspect.getdoc(getattr(owner, name)) and not any(hasattr(base, name) for base in owner.__bases__)
    ]
    assert not missing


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
