import socket
import zipfile

import cv2
import numpy as np
import pytest
from bioimageio import core
from bioimageio.spec import ValidationContext, load_model_description
from skimage import data

import kzoo
from kzoo.core.spec import Provenance
from tests.helpers import brightness_model, dice, disc, drawn_object, picture


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*_):
        raise AssertionError("It used the network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def exported(preset, path):
    kzoo.export_bioimageio(preset, path)
    summary = core.test_model(path)
    assert summary.status == "passed", summary.format()
    return load_model_description(path, perform_io_checks=False)


def predicted(description, image):
    inputs = core.Tensor(np.float32(image).transpose(2, 0, 1)[None], ("batch", "channel", "y", "x"))
    with ValidationContext(perform_io_checks=False):
        return core.predict(model=description, inputs=inputs).members["probability"].data.values[0]


def test_a_region_preset_passes_the_model_test_and_agrees_with_kzoo_at_any_size(tmp_path):
    description = exported("unet_cbam_mlp_isic", tmp_path / "a.bioimageio.zip")
    assert description.license == "CC-BY-4.0" and description.cite[0].doi.startswith("10.1016/")
    image = cv2.resize(np.uint8(drawn_object("isic")), (410, 300))
    ours = kzoo.segment(image, "unet_cbam_mlp_isic").mask
    assert ours.any() and dice(predicted(description, image)[0] > 0.5, ours) > 0.95


def test_a_preset_that_finds_nothing_in_most_drawings_has_an_object_in_its_test_tensor(tmp_path):
    exported("unet_cbam_mlp_herlev", path := tmp_path / "a.bioimageio.zip")
    with zipfile.ZipFile(path).open("test_output.npy") as file:
        assert np.load(file).max() > 0.5


def test_a_nuclei_preset_passes_the_model_test_and_says_what_it_leaves(tmp_path):
    description = exported("unet_nuclei", path := tmp_path / "a.bioimageio.zip")
    image = data.immunohistochemistry()[256:, 256:]
    inside, depth = predicted(description, 16.0 * image)  # as from a 12-bit camera
    ours = kzoo.segment(image, "unet_nuclei", diameter=24).mask
    assert (inside[ours > 0] > 0.5).mean() > 0.8 > 0.1 > (depth[ours == 0] > 0.6).mean()
    assert "Split objects that touch" in zipfile.ZipFile(path).read("README.md").decode()


def test_your_own_preset_keeps_its_padding_and_terms_that_have_no_identifier(tmp_path):
    model = brightness_model()
    model.spec = model.spec.replace(keeps_aspect=True, classes=["tumeur [à] <b>"])
    model.provenance = Provenance(terms="Ask the lab.")
    model.save_to_preset(tmp_path / "own")
    description = exported(tmp_path / "own", path := tmp_path / "mon modèle.bioimageio.zip")
    truth = disc((41, 100), radius=15)
    assert dice(predicted(description, np.dstack([picture(truth)] * 3))[0] > 0.5, truth) > 0.95
    assert zipfile.ZipFile(path).read("TERMS.txt") == b"Ask the lab.\n"


def test_another_ending_is_refused(tmp_path):
    with pytest.raises(kzoo.KzooError, match=r"must end in \.bioimageio\.zip"):
        kzoo.export_bioimageio("unet_nuclei", tmp_path / "a.zip")
