import json
import socket
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest

import kzoo
from tests.helpers import labelled_folder, python_command

pytestmark = [
    pytest.mark.backend,
    pytest.mark.skipif(keras.config.backend() == "torch", reason="Keras trains on one device with PyTorch"),
]


def start(devices, *arguments, **environment):
    flags = f"--xla_force_host_platform_device_count={devices}" if keras.config.backend() == "jax" else ""
    script = Path(__file__).with_name("distributed_step.py")
    command = python_command(script, devices, *arguments, XLA_FLAGS=flags, CUDA_VISIBLE_DEVICES="-1", **environment)
    return subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process):
    try:
        output, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, errors[-3000:]
    return json.loads(output.splitlines()[-1])


@pytest.fixture(scope="module")
def one_device():
    replicas, steps, _ = finish(start(1))
    assert replicas == 1 and np.abs(steps).max() > 1e-3
    return steps


@pytest.fixture(scope="module")
def two_devices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_devices")
    replicas, steps, overflows = finish(start(2, labelled_folder(folder / "data", "abcdef"), folder / "out"))
    assert replicas == 2 and kzoo.from_preset(folder / "out").spec.size == 16
    return {"steps": steps, "overflows": overflows}


def test_two_devices_take_the_one_device_step(one_device, two_devices):
    np.testing.assert_allclose(two_devices["steps"], one_device, atol=1e-5)


@pytest.mark.skipif(keras.config.backend() != "tensorflow", reason="JAX sums the gradients before it checks them")
def test_an_overflow_on_either_replica_skips_the_step_on_both(two_devices):
    overflows = two_devices["overflows"]
    assert overflows["fit"] == overflows["recipe"] == [[False, 0, 4], [False, 0, 2], [True, 1, 2]]
    # Keras's own wrapper sets the scale by the first replica alone.
    assert [outcome[:2] for outcome in overflows["keras"]] == [[False, 0], [False, 0], [True, 1]]


@pytest.mark.skipif(keras.config.backend() != "jax", reason="several machines train on JAX")
def test_two_processes_take_the_one_device_step(one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = {"KERAS_DISTRIBUTION_JOB_ADDRESSES": address, "KERAS_DISTRIBUTION_NUM_PROCESSES": "2"}
    folders = labelled_folder(tmp_path / "data", "abcdef"), tmp_path / "out"
    processes = [start(1, *folders, **cluster, KERAS_DISTRIBUTION_PROCESS_ID=rank) for rank in "01"]
    try:
        outcomes = [finish(process) for process in processes]
    finally:
        processes[1].kill()
    for replicas, steps, _ in outcomes:
        assert replicas == 2
        np.testing.assert_allclose(steps, one_device, atol=1e-5)
    assert kzoo.from_preset(tmp_path / "out").spec.size == 16
