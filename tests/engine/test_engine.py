import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import onnx
import onnxruntime
import pytest

import kzoo
from kzoo.core import cache
from kzoo.engine import compiled as engine_module
from kzoo.engine import templates
from kzoo.engine.compiled import Engine
from kzoo.engine.compiled_graph import import_openvino, low_precisions
from kzoo.engine.int8 import measure_ranges
from kzoo.engine.opening import network_for
from kzoo.hub.catalogue import open_preset
from kzoo.hub.weights import read_weights
from tests.helpers import disc, drawn_object, picture, run_kzoo, run_python


@pytest.mark.parametrize("name", ["cv_attention_unet_lgg", "unet_cbam_mlp_drosophila"])
def test_the_engine_and_the_export_match_keras(name, tmp_path, rng):
    model, preset, image = kzoo.from_preset(name), open_preset(name), np.uint8(drawn_object(name))[:, 10:246]
    engine = Engine(replace(preset, provenance=preset.provenance.model_copy(update={"holds_in": ()})))
    exact = model.segment(image)
    assert exact.mask.any()
    for precision in low_precisions()[::2]:  # int7 is int8 with other steps
        lower = replace(preset, provenance=preset.provenance.model_copy(update={"holds_in": (precision,)}))
        rounded = Engine(lower).segment(image)
        assert 0 < np.abs(rounded.probability - engine.segment(image).probability).mean() < 8e-3
        assert rounded.novelty == pytest.approx(exact.novelty, rel=0.1)
    np.testing.assert_allclose(engine.segment(image).probability, model.segment(image).probability, atol=1e-3)
    ours, theirs = engine.attention_maps(image), model.attention_maps(image)
    assert list(ours) == model.gate_names
    for gate in ours:
        assert ours[gate].shape == image.shape[:2]
        np.testing.assert_allclose(ours[gate], theirs[gate], atol=1e-3)
    finished = run_kzoo("export", "--preset", name, cwd=tmp_path, KERAS_BACKEND="torch")
    assert finished.returncode == 0, finished.stderr
    session = onnxruntime.InferenceSession(tmp_path / f"{name}.onnx")
    for batch in (np.float32(rng.uniform(0, 255, (3, 33, 47, 3))), np.float32(image)[None]):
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


def test_no_built_in_preset_waits_for_a_conversion():
    wanted = {templates.ready_template(open_preset(name).config) for name in kzoo.list_presets()}
    assert set(templates.READY.iterdir()) == wanted, "Run scripts/write_templates.py"


def test_weights_that_do_not_fit_a_ready_template_are_refused():
    preset = open_preset("unet_nuclei")
    weights = read_weights(preset.weights)
    weights["head/bias"] = weights["head/bias"][:1]  # it would broadcast
    with pytest.raises(kzoo.PresetError, match="does not fit its network at head/bias"):
        templates.with_weights(templates.ready_template(preset.config).read_bytes(), weights, preset.weights)


def test_threads_may_make_their_first_call_together(bright, bright_preset):
    code = """
import faulthandler, sys, threading, numpy, kzoo
engine, gate, batch = kzoo.load_engine(sys.argv[1]), threading.Barrier(4), numpy.full((1, 64, 64, 3), 200, "uint8")
faulthandler.dump_traceback_later(20, exit=True)
sys.setswitchinterval(1e-6)
areas = []
def work():
    gate.wait()
    areas.append((engine.run(batch)[0] > 0).sum())
threads = [threading.Thread(target=work) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(*areas)
"""
    for _ in range(4):  # each process has one first call
        assert run_python(code, bright_preset).split() == ["4096"] * 4


def threshold_graph(level):
    """A graph for `bright_preset` that takes no time to make: it outlines what is above `level`."""
    levels = ", ".join(map(str, [level] * 63 + [level + 1]))  # OpenVINO would store equal ones as text
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17], metadata_props: ["kzoo_weights": "[]"]>
        graph (float[1, 64, 64, 3] image) => (float[1, 64, 64, 1] logits) <float[64, 1] level = {{{levels}}}> {{
            grey = ReduceMean <axes = [3]> (image)
            logits = Sub (grey, level)
        }}""").SerializeToString()


@pytest.fixture
def conversions(tmp_path, monkeypatch):
    """An empty cache, and a list that grows whenever a graph is converted."""
    converted = []

    def convert(preset, kind):
        converted.append(preset)
        return threshold_graph(125.0)

    monkeypatch.setenv("KZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(engine_module, "convert", convert)
    monkeypatch.setattr(engine_module, "read_weights", lambda _: {})
    return converted


def assert_outlines_the_disc(network):
    np.testing.assert_array_equal(network.segment(picture(disc())).mask, disc())


def cached(pattern):
    (path,) = cache.cache_folder().glob(f"engines/*/{pattern}")
    return path


def with_another_level(content):
    changed = content.replace(np.float32(125).tobytes(), np.float32(250).tobytes())
    changed = changed.replace(np.float32(-125).tobytes(), np.float32(-250).tobytes())
    assert changed != content
    return changed


DAMAGE = {
    "one weight": with_another_level,
    "truncated": lambda content: content[:-70],
    "empty": lambda content: b"",
    "unsealed": lambda content: threshold_graph(250.0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_rebuilt(damage, conversions, bright_preset):
    kzoo.load_engine(bright_preset)
    graph, blob = cached("model.onnx"), cached("*.blob")
    onnx.checker.check_model(graph)
    blob.write_bytes(DAMAGE[damage](blob.read_bytes()))
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))
    assert len(conversions) == 1
    for path in (graph, blob):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))
    graph.unlink()  # the mended blob is enough
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))
    assert len(conversions) == 2


def test_another_presets_files_are_not_run(conversions, bright_preset, monkeypatch):
    kzoo.load_engine(bright_preset)
    graph, blob = cached("model.onnx"), cached("*.blob")
    with monkeypatch.context() as patch:
        patch.setenv("KZOO_CACHE", str(cache.cache_folder() / "other"))
        patch.setattr(engine_module, "convert", lambda *_: threshold_graph(250.0))
        patch.setattr(templates, "READY", cache.cache_folder())
        kzoo.load_engine("cv_attention_unet_lgg")
        cached("model.onnx").replace(graph)
        cached("*.blob").replace(blob)
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))


@pytest.mark.parametrize(("owner", "name"), [("openvino", "get_version"), ("Core", "get_property")])
def test_another_openvino_or_cpu_gets_its_own_blob(owner, name, conversions, bright_preset, monkeypatch):
    kzoo.load_engine(bright_preset)
    openvino, folder = import_openvino(), cached("*.blob").parent
    monkeypatch.setattr(openvino if owner == "openvino" else openvino.Core, name, lambda *_: "another")
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))
    assert len(list(folder.glob("*.blob"))) == 2 and len(conversions) == 1


def test_edited_or_added_code_makes_a_new_graph(conversions, bright_preset, tmp_path, monkeypatch):
    kzoo.load_engine(bright_preset)
    package = shutil.copytree(Path(kzoo.__file__).parent, tmp_path / "moved", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(cache, "_PACKAGE", package)
    for count, name in enumerate(["README", "layers/gates.py", "models/new.py"], 1):
        with (package / name).open("a") as file:
            file.write("# edited")
        kzoo.load_engine(bright_preset)
        assert len(conversions) == count


def test_several_may_fill_the_cache_at_once(conversions, bright_preset):
    with ThreadPoolExecutor(4) as pool:
        for engine in pool.map(kzoo.load_engine, [bright_preset] * 4):
            assert_outlines_the_disc(engine)
    assert sorted(cached("*.blob").parent.iterdir()) == [cached("*.blob"), cached("model.onnx")]
    cached("model.onnx").unlink()
    conversions.clear()
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))
    assert not conversions


def test_it_runs_when_the_cache_cannot_be_written(conversions, bright_preset):
    (cache.cache_folder() / "engines").touch()
    assert_outlines_the_disc(kzoo.load_engine(bright_preset))


@pytest.mark.backend
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for the driver's tool is a shell script")
def test_auto_takes_keras_only_if_the_backend_sees_the_gpu(conversions, bright_preset, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU 0: stand-in\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    question, no, yes = {
        "tensorflow": ("tensorflow.config.get_visible_devices", [], ["GPU:0"]),
        "jax": ("jax.default_backend", "cpu", "gpu"),
        "torch": ("torch.cuda.is_available", False, True),
    }[keras.config.backend()]
    preset = open_preset(bright_preset)
    monkeypatch.setattr("kzoo.hub.loading.build_model", lambda _: SimpleNamespace(network="keras"))
    monkeypatch.setattr(question, lambda *_: no)
    assert isinstance(network_for(preset), Engine)
    monkeypatch.setattr(question, lambda *_: yes)
    assert network_for(preset) == "keras"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert isinstance(network_for(preset), Engine)


def test_each_presets_ranges_are_those_of_its_wide_convolutions():
    for name in kzoo.list_presets():
        preset = open_preset(name)
        template = templates.ready_template(preset.config).read_bytes()
        graph = templates.with_weights(template, read_weights(preset.weights), preset.weights)
        blank = np.zeros((1, preset.config.spec.size, preset.config.spec.size, 3))
        assert measure_ranges(graph, blank, import_openvino().Core()).keys() == preset.provenance.ranges.keys()
