import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import kzoo
from tests.helpers import disc, picture, run_kzoo, run_python


@pytest.mark.parametrize("name", ["cv_attention_unet_lgg", "unet_cbam_mlp_drosophila"])
def test_the_engine_and_the_export_match_keras(name, tmp_path, rng):
    model, engine, image = kzoo.from_preset(name), kzoo.load_engine(name), picture(disc((100, 130), radius=35))
    np.testing.assert_allclose(engine.segment(image).probability, model.segment(image).probability, atol=1e-3)
    ours, theirs = engine.attention_maps(image), model.attention_maps(image)
    assert list(ours) == model.gate_names
    for gate in ours:
        assert ours[gate].shape == image.shape
        np.testing.assert_allclose(ours[gate], theirs[gate], atol=1e-3)
    finished = run_kzoo("export", "--preset", name, cwd=tmp_path, KERAS_BACKEND="torch")
    assert finished.returncode == 0, finished.stderr
    session = onnxruntime.InferenceSession(tmp_path / f"{name}.onnx")
    for batch in (np.float32(rng.uniform(0, 255, (3, 33, 47, 3))), np.float32(np.dstack([image] * 3))[None]):
        (probability,) = session.run(["probability"], {"image": batch})
        np.testing.assert_allclose(probability, model.predict_on_batch(batch), atol=1e-3)


def test_a_model_with_other_channels_and_classes_exports(tmp_path, rng):
    model = kzoo.models.ChanVeseAttentionUNet(widths=(4, 4), steps=1, channels=1, num_classes=3)
    kzoo.export_onnx(model, tmp_path / "a.onnx")
    batch = np.float32(rng.uniform(0, 255, (2, 9, 12, 1)))
    (probability,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"image": batch})
    np.testing.assert_allclose(probability, model.predict_on_batch(batch), atol=1e-3)


def test_a_warm_run_imports_no_keras_and_no_telemetry(bright, bright_preset):
    code = """
import sys, numpy, kzoo
print(kzoo.load_engine(sys.argv[1]).segment(numpy.full((5, 5), 200, "uint8")).mask.sum())
print([name for name in sys.modules if name.startswith(("keras", "tensorflow")) or "telemetry" in name])
"""
    assert run_python(code, bright_preset).split() == ["25", "[]"]


def test_a_damaged_cache_is_rebuilt(bright, bright_preset, tmp_path, monkeypatch):
    for engine in Path(os.environ["KZOO_CACHE"], "engines").iterdir():
        (tmp_path / "engines" / engine.name).mkdir(parents=True)
        (tmp_path / "engines" / engine.name / "model.onnx").write_bytes((engine / "model.onnx").read_bytes()[:500])
    monkeypatch.setenv("KZOO_CACHE", str(tmp_path))
    np.testing.assert_array_equal(kzoo.load_engine(bright_preset).segment(picture(disc())).mask, disc())
