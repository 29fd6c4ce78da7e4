import json
import os
import shutil

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard

import kzoo
from kzoo import PresetError
from kzoo.core.spec import Provenance, Score
from kzoo.hub.card import model_card
from kzoo.hub.catalogue import open_preset
from tests.helpers import brightness_model, disc, picture

BASE = Provenance(
    name="base",
    license="cc-by-nc-sa-4.0",
    terms="Non-commercial.",
    scores=(Score(metric="dice", value=0.9, dataset="Discs", protocol="per image"),),
    public_cases=("case_1",),
)


@pytest.fixture
def folder(bright_preset, tmp_path):
    return shutil.copytree(bright_preset, tmp_path / "preset")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_int8_is_smaller_and_close(tmp_path):
    model = kzoo.models.UNet(widths=(4, 96))
    model.save_to_preset(tmp_path / "exact")
    model.save_to_preset(tmp_path / "small", int8=True)
    assert (
        len(contents(tmp_path / "small")["model.safetensors"])
        < len(contents(tmp_path / "exact")["model.safetensors"]) / 2
    )
    for before, after in zip(model.get_weights(), kzoo.from_preset(tmp_path / "small").get_weights(), strict=True):
        np.testing.assert_allclose(after, before, atol=np.abs(before).max() / 250)


@pytest.mark.parametrize("failing_move", range(9))
def test_a_failed_save_leaves_the_old_preset_and_the_users_files(failing_move, folder, monkeypatch):
    (folder / "notes.txt").write_text("mine")
    before, moves, real = contents(folder), iter(range(99)), os.replace

    def replace(source, target):
        if next(moves) == failing_move:
            raise OSError(28, "No space left on device")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(PresetError, match="No space left"):
        brightness_model(size=32).save_to_preset(folder)
    assert contents(folder) == before
    brightness_model(size=32).save_to_preset(folder)
    assert open_preset(folder).config.spec.size == 32 and contents(folder)["notes.txt"] == b"mine"


def test_a_kill_at_any_rename_leaves_a_whole_preset(folder, tmp_path, monkeypatch):
    model, real, killed = brightness_model(size=32), os.replace, []
    model.named_weights()["head/bias"].assign(np.float32([1]))

    def replace(source, target):
        real(source, target)
        killed.append(shutil.copytree(folder, tmp_path / str(len(killed))))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        model.save_to_preset(folder)
    assert [open_preset(state).config.spec.size for state in killed] == [64] * 8 + [32]
    model.save_to_preset(killed[5])
    assert all((killed[5] / name).read_bytes() == content for name, content in contents(folder).items())
    assert open_preset(killed[5]).config.spec.size == 32


def test_an_edited_card_stays_and_the_new_one_goes_beside_it(folder, caplog):
    (folder / "README.md").write_text("mine")
    for size in (32, 48):
        brightness_model(size=size).save_to_preset(folder)
        assert contents(folder)["README.md"] == b"mine" and len(contents(folder)) == 5
        assert f"{size}x{size}" in (folder / "README.new.md").read_text() and "README.new.md" in caplog.text


def test_another_projects_readme_is_not_replaced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(PresetError, match="not a preset"):
        brightness_model().save_to_preset(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "os.system"}, "architecture"),
        ({"format_version": 99}, "Upgrade kzoo"),
        ({"weights_sha256": "0" * 64}, "damaged"),
        ({"weights": "../../secret"}, "not permitted"),
        ({"arguments": {"widths": [10**9]}}, "widths"),
        ({"arguments": {"widths": [4096] * 8}}, "far larger"),
        ({"arguments": {"widths": [2]}}, "does not fit"),
        ({"arguments": {"imagenet": True}}, "imagenet"),
        ({"arguments": {"dtype": "float16"}}, "not permitted"),
        ({"arguments": {"encoder": {"module": "os", "class_name": "system"}}}, "arguments.encoder"),
        ({"architecture": "os>system"}, "not an architecture"),
        ({"arguments": {"mlp": [1]}}, "cannot build"),
        ({"spec": {"size": 10**6}}, "size"),
        ({"spec": {"size": 4096}, "arguments": {"num_classes": 256}}, "too large"),
        ({"spec": {"classes": ["a", "b"]}}, "classes"),
    ],
)
def test_a_config_is_only_checked_data(change, message, folder):
    config = json.loads((folder / "config.json").read_text())
    config |= {key: config[key] | value if isinstance(value, dict) else value for key, value in change.items()}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(PresetError, match=message):
        kzoo.from_preset(folder)


def test_links_out_of_the_folder_are_not_followed(folder, tmp_path):
    (folder / "metadata.json").rename(tmp_path / "elsewhere.json")
    (folder / "metadata.json").symlink_to(tmp_path / "elsewhere.json")
    with pytest.raises(PresetError, match="links outside"):
        kzoo.from_preset(folder)


def test_a_new_head_keeps_every_other_weight(bright_preset):
    old, new = kzoo.from_preset(bright_preset), kzoo.from_preset(bright_preset, num_classes=4)
    assert new.output.shape[-1] == 4 and len(new.spec.classes) == 3
    assert all(map(np.array_equal, old.get_weights()[:-2], new.get_weights()[:-2]))


def test_scores_last_only_as_long_as_the_weights(tmp_path):
    model = brightness_model()
    model.lineage.describe(model, BASE)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "same")
    model.fit(np.float32([np.dstack([picture(disc())] * 3)] * 2), np.float32([disc()] * 2), verbose=0)
    model.save_to_preset(tmp_path / "tuned")
    same, tuned = open_preset(tmp_path / "same"), open_preset(tmp_path / "tuned")
    assert (
        same.provenance == BASE
        and ModelCard.load(tmp_path / "same" / "README.md").data.eval_results[0].metric_value == 0.9
    )
    assert (tuned.provenance.base, tuned.provenance.scores, tuned.config.spec.classes) == ("base", (), ("object",))
    assert (tuned.provenance.terms, tuned.provenance.public_cases) == (BASE.terms, BASE.public_cases)
    card = ModelCard.load(tmp_path / "tuned" / "README.md")
    assert card.data.license == BASE.license and "0.9" not in card.content and "from base" in card.text
    assert "keras" not in card.data.tags


def test_text_in_a_card_stays_text(bright_preset):
    hostile = "x\n---\nlicense: mit\n<script>[a](b)"
    card = ModelCard(model_card(open_preset(bright_preset).config, Provenance(description=hostile, license=hostile)))
    assert card.data.license == hostile and "<script>" not in card.text and "[a](b)" not in card.text
