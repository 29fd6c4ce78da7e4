import sys
import threading
import time
from types import SimpleNamespace

import check_gpu
import numpy as np
import pack_gpu_check
import pytest
from gpu_check import meter
from PIL import Image

from tests.helpers import dice, labelled_folder


def test_the_table_compares_with_the_faster_peer_and_keeps_unfinished_rows():
    results = {
        "peer": {"speed": 1000, "outcome": "ok"},
        "peer-compiled": {"speed": 2000, "outcome": "ok"},
        "jax": {"device": "GPU", "speed": 5000, "GPU busy": 91.2, "outcome": "out of time"},
        "torch": {"outcome": "failed"},
        "peer-predict": {"speed": 8000, "outcome": "ok"},
        "jax-predict": {"speed": 4000, "outcome": "ok"},
    }
    rows = [" ".join(row.split()) for row in check_gpu.table(results).splitlines()]
    assert rows[3:5] == ["jax GPU 5000 images/s 2.50x 91% - - out of time", "torch - - - - - - failed"]
    assert rows[6] == "jax-predict - 4000 images/s 0.50x - - - ok"


def test_the_meter_times_the_last_three_quarters_and_reads_the_visible_gpu(monkeypatch):
    readings = threading.Semaphore(0)
    nvml = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetUtilizationRates=lambda index: readings.release() or SimpleNamespace(gpu=(10, 90)[index]),
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    seconds = iter([0, 50, 100, 101, 102, 103, 104, 105])
    monkeypatch.setattr(meter, "time", SimpleNamespace(perf_counter=seconds.__next__, sleep=time.sleep))
    measuring = meter.Meter(steps=8, batch_size=16)
    for step in range(8):
        measuring.step_done(step)
        if step == measuring.first:
            assert readings.acquire(timeout=60) and readings.acquire(timeout=60)  # by the second, the first is kept
    assert measuring.result() == pytest.approx({"speed": 16, "GPU busy": 90})


def test_packed_images_keep_their_masks(tmp_path):
    pack_gpu_check.pack_data(labelled_folder(tmp_path / "data", "01234"), tmp_path / "packed", most=2)
    assert sorted(path.name for path in (tmp_path / "packed").iterdir()) == [
        "0.jpg",
        "0_mask.png",
        "1.jpg",
        "1_mask.png",
    ]
    image, mask = (np.asarray(Image.open(tmp_path / "packed" / name)) for name in ("1.jpg", "1_mask.png"))
    assert image.shape == (256, 256, 3) and dice(image[..., 0] > 125, mask) > 0.95
