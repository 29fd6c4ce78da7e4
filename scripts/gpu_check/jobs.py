"""The jobs of `check_gpu.py`. Each yields its results as it gets them, so that a late failure loses none."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import kzoo
from gpu_check.meter import Meter
from gpu_check.turns import end_turn, wait_for_turn
from kzoo.data.batches import TrainingBatches
from kzoo.data.prefetching import in_processes, prefetched, spare_cores, usable_cores
from kzoo.data.samples import load_folder

Results = Iterator[dict[str, Any]]
# The networks of the Drosophila preset and of the LGG preset.
MODELS: dict[str, dict[str, Any]] = {
    "cbam": {"architecture": "CBAMUNet", "arguments": {"scale": 0.75, "imagenet": False}},
    "chan-vese": {"architecture": "ChanVeseAttentionUNet", "arguments": {"steps": 2}},
}
EPOCHS, TIMED_EPOCH = 3, 1  # the first compiles, and the last is resumed
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.02


@dataclass(frozen=True)
class Settings:
    """What `check_gpu.py` hands to a job. `steps` are those of an epoch."""

    data: str
    work: str
    model: str
    size: int
    batch_size: int
    steps: int
    dtype: str | None
    compiled: bool | None


def _batches(settings: Settings) -> TrainingBatches:
    data = load_folder(kzoo.data.find_pairs(Path(settings.data, "train")), kzoo.ImageSpec(size=settings.size))
    return TrainingBatches(data, settings.batch_size, augment=True, seed=0)


def loader(settings: Settings) -> Results:
    """The loader alone, which no backend can outrun."""
    batches, steps, processes = _batches(settings), range(2 * settings.steps), max(spare_cores(), 1)
    meter = Meter(settings.steps, settings.batch_size)
    with in_processes(batches.at, processes) as load, prefetched(load, steps, processes) as get:
        for step in steps:
            if step == settings.steps:
                wait_for_turn(Path(settings.work))
            get(step)
            if step >= settings.steps:
                meter.step_done(step - settings.steps)
    yield {"device": "CPU", "speed": meter.result()["speed"]}
    end_turn(Path(settings.work))


def ours(settings: Settings) -> Results:
    """`kzoo.train`, interrupted after its timed epoch and then resumed. The saved model segments the test images."""
    import keras

    from gpu_check.watching import Watcher
    from kzoo.training import Recipe
    from kzoo.training.devices import all_devices

    if keras.config.backend() == "torch":
        import torch

        torch.backends.cudnn.benchmark = True  # as for the peer
    with all_devices() as devices:
        yield {"device": "GPU" if devices.accelerated else "CPU"}
    data, out = Path(settings.data), Path(settings.work, "model")
    recipe = Recipe(EPOCHS, settings.steps, settings.batch_size, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    run: dict[str, Any] = {"recipe": recipe, "size": settings.size, "dtype": settings.dtype, "verbose": 2}
    run |= MODELS[settings.model]

    watcher = Watcher(Meter(settings.steps, settings.batch_size), TIMED_EPOCH, Path(settings.work))
    with contextlib.suppress(InterruptedError):
        kzoo.train(data / "train", out, callbacks=[watcher], jit_compile=settings.compiled, **run)
    yield watcher.meter.result()

    # Without torch.compile, which would take its minutes again.
    history = keras.callbacks.History()
    kzoo.train(data / "train", out, callbacks=[history], **run)
    if history.epoch != [EPOCHS - 1]:
        raise RuntimeError(f"The resumed run trained epochs {history.epoch}")
    yield {"resumed": "yes"}

    model = kzoo.from_preset(out)
    model.segment(data / "test" / "0.jpg").save(Path(settings.work, "outlines.geojson"))
    yield {"test Dice": kzoo.evaluate(data / "test", model).mean()}


def peer(settings: Settings) -> Results:
    """segmentation_models.pytorch's U-Net, from the start, for as many steps of the same size."""
    import torch
    from benchmarks.peer_training import ON_GPU, Batches, Peer

    yield {"device": "GPU" if ON_GPU else "CPU"}
    network, meter = Peer(kzoo.ImageSpec(size=settings.size)), Meter(settings.steps, settings.batch_size)
    batches, work = _batches(settings), Path(settings.work)

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        images, masks, *_ = batches.at(step)
        return images, 255 * masks

    def after_step(done: int) -> None:
        epoch, step = divmod(done, settings.steps)
        if epoch == TIMED_EPOCH and step in (0, meter.first, meter.last):
            if ON_GPU:
                torch.cuda.synchronize()
            meter.step_done(step)
            if step != meter.first:
                (end_turn if step else wait_for_turn)(work)

    loaded = Batches(batch_at, EPOCHS * settings.steps).loaded_by(usable_cores())
    network.fit(loaded, LEARNING_RATE, WEIGHT_DECAY, bool(settings.compiled), after_step)
    yield meter.result()
    yield {"test Dice": kzoo.evaluate(Path(settings.data, "test"), network).mean()}


def ours_predicting(settings: Settings) -> Results:
    """`predict_on_batch`, from an array to an array."""
    from kzoo.models.registry import find_architecture

    network = MODELS[settings.model]
    model = find_architecture(network["architecture"])(**network["arguments"], dtype=settings.dtype)
    yield from _predicting(settings, model.predict_on_batch)


def peer_predicting(settings: Settings) -> Results:
    """The same for the peer, in float16 under `torch.compile`."""
    import torch
    from benchmarks.peer_training import DEVICE, ON_GPU, Peer, normalised

    torch.backends.cudnn.benchmark = True
    model = Peer(kzoo.ImageSpec(size=settings.size)).model
    forward = torch.compile(model) if ON_GPU else model

    def predict(images: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(DEVICE, enabled=ON_GPU):
            return forward(normalised(torch.from_numpy(images))).float().sigmoid().cpu().numpy()

    yield from _predicting(settings, predict)


def _predicting(settings: Settings, predict: Callable[[np.ndarray], np.ndarray]) -> Results:
    images, meter = _batches(settings).at(0)[0], Meter(settings.steps // 2, settings.batch_size)
    predict(images)
    wait_for_turn(Path(settings.work))
    for step in range(settings.steps // 2):
        predict(images)
        meter.step_done(step)
    yield meter.result()
    end_turn(Path(settings.work))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (loader, ours, peer, ours_predicting, peer_predicting)}
    job, given = jobs[sys.argv[1]], Settings(**json.loads(sys.argv[2]))
    report: dict[str, Any] = {}
    for results in job(given):
        report |= results
        Path(given.work, "report.json").write_text(json.dumps(report))
