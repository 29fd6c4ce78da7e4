import errno
import importlib.util
import json
import shutil

import numpy as np
import pytest
from huggingface_hub import ModelCard, constants, file_download

import kzoo
from kzoo import PresetError
from kzoo.hub import catalogue
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import FILES
from tests.helpers import brightness_model, disc, picture, run_kzoo, run_python

ADDRESS = "hf://me/model"


@pytest.fixture
def pinned(hub, bright_preset):
    return kzoo.upload_preset(ADDRESS, bright_preset)


def test_only_the_presets_own_files_go_up_privately_in_one_commit(hub, bright_preset, tmp_path):
    folder = shutil.copytree(bright_preset, tmp_path / "Jane Doe")
    (folder / "Jane Doe.png").write_bytes(b"a scan")
    kzoo.upload_preset(ADDRESS, folder)
    repository = hub.repositories["me/model"]
    assert repository.private and len(repository.commits) == len(hub.large_files) == 1
    assert sorted(repository.files) == sorted(FILES)
    assert not any(b"Jane" in content or str(tmp_path).encode() in content for content in repository.files.values())
    card = ModelCard(repository.files["README.md"].decode())
    assert (card.data.library_name, card.data.pipeline_tag) == ("kzoo", "image-segmentation")
    assert f'from_preset("{ADDRESS}")' in card.text


def test_public_only_when_asked_and_an_edited_card_is_kept(hub, bright_preset, tmp_path):
    card = shutil.copytree(bright_preset, tmp_path / "model") / "README.md"
    card.write_text(card.read_text() + "My own words.")
    assert run_kzoo("upload", ADDRESS, card.parent, "--public").returncode == 0
    assert (
        not hub.repositories["me/model"].private
        and hub.repositories["me/model"].files["README.md"] == card.read_bytes()
    )
    with pytest.raises(PresetError, match="is public"):
        kzoo.upload_preset(ADDRESS, bright_preset, private=True)


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_another_backend_downloads_and_predicts(backend, pinned):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    code = "import sys, kzoo; from tests.helpers import disc, picture; "
    code += "print(kzoo.from_preset(sys.argv[1]).segment(picture(disc())).mask.sum())"
    assert int(run_python(code, ADDRESS, KERAS_BACKEND=backend)) == disc().sum()


def test_revisions_are_kept_apart(hub, pinned, tmp_path):
    brightness_model(size=48).save_to_preset(tmp_path / "second")
    hub.repositories["me/model"].refs["v1"] = pinned.partition("@")[2]
    assert open_preset(ADDRESS).config.spec.size == 64
    kzoo.upload_preset(ADDRESS, tmp_path / "second")
    assert [open_preset(address).config.spec.size for address in (ADDRESS, pinned, f"{ADDRESS}@v1")] == [48, 64, 64]


def test_the_cache_serves_a_pinned_preset_with_no_request_and_any_when_the_hub_is_down(hub, pinned, monkeypatch):
    weights = open_preset(ADDRESS).weights
    hub.requests.clear()
    assert open_preset(pinned).weights == open_preset(weights.parent).weights == weights and not hub.requests
    hub.fail_with = 503
    assert open_preset(ADDRESS).weights == weights
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert open_preset(ADDRESS).weights == weights
    with pytest.raises(PresetError, match=r"offline.*local folder"):
        open_preset("hf://me/other")


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("hf://me/none", None, "no such repository"),
        (f"{ADDRESS}@v9", None, "no such branch"),
        ("hf://me/../model", None, "not a Hub address"),
        (ADDRESS, 403, "hf auth login"),
        (ADDRESS, 429, "Wait a few minutes"),
        (ADDRESS, 502, "error 502"),
    ],
)
def test_failures_say_what_to_do_after_one_request(address, status, message, hub, pinned):
    hub.fail_with = status
    hub.requests.clear()
    with pytest.raises(PresetError, match=message):
        open_preset(address)
    assert len(hub.requests) <= 1


def test_private_and_gated_repositories_ask_for_a_login(hub, pinned, bright_preset, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    for attempt in (lambda: open_preset(ADDRESS), lambda: kzoo.upload_preset("hf://me/new", bright_preset)):
        with pytest.raises(PresetError, match="hf auth login"):
            attempt()
    hub.repositories["me/model"].private, hub.repositories["me/model"].gated = False, True
    with pytest.raises(PresetError, match="gated"):
        open_preset(ADDRESS)


def test_an_unreachable_hub_points_to_a_local_folder(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(PresetError, match="local folder"):
        open_preset(ADDRESS)


def test_a_cut_download_is_retried_and_never_cached(hub, pinned, monkeypatch):
    monkeypatch.setattr(file_download.time, "sleep", lambda _: None)
    hub.drops = 100
    with pytest.raises(PresetError, match="transfer failed"):
        open_preset(pinned)
    hub.drops = 1
    assert open_preset(pinned).weights.read_bytes() == hub.repositories["me/model"].files["model.safetensors"]


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_damaged_cache_is_mended_or_named(name, hub, pinned):
    path = open_preset(pinned).weights.with_name(name)
    path.write_bytes((content := path.read_bytes())[:100])
    hub.fail_with = 503
    with pytest.raises(PresetError, match=f"{name}: damaged"):
        open_preset(pinned)
    hub.fail_with = None
    assert open_preset(pinned).weights.with_name(name).read_bytes() == content


def test_a_full_disk_says_so(hub, pinned, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", full)
    with pytest.raises(PresetError, match=r"disk is full.*HF_HOME"):
        open_preset(pinned)


def test_a_newer_format_is_refused_before_its_weights_are_fetched(hub, pinned):
    hub.repositories["me/model"].files["config.json"] = json.dumps({"format_version": 99}).encode()
    with pytest.raises(PresetError, match="Upgrade kzoo"):
        open_preset(ADDRESS)
    assert not any(path.endswith(".safetensors") for _, path in hub.requests)


def test_a_model_tuned_from_the_hub_names_its_base(pinned, tmp_path):
    kzoo.from_preset(ADDRESS, num_classes=3).save_to_preset(tmp_path / "tuned")
    assert ModelCard.load(tmp_path / "tuned" / "README.md").data.base_model == "me/model"


def test_published_presets_load_by_name_without_their_weights(hub, bright_preset, tmp_path, monkeypatch):
    import publish_presets

    monkeypatch.setattr(catalogue, "BUILT_IN", shutil.copytree(bright_preset, tmp_path / "presets" / "bright").parent)
    publish_presets.publish("lab")
    (catalogue.BUILT_IN / "bright" / "model.safetensors").unlink()
    np.testing.assert_array_equal(kzoo.from_preset("bright").segment(picture(disc())).mask, disc())
    assert not hub.repositories["lab/bright"].private
