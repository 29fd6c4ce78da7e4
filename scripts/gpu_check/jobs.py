"""The jobs of `check_gpu.py`. Each yields its results as it gets them, so that a late failure loses none."""

import contextlib
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kzoo
from gpu_check.meter import Meter

Results = Iterator[dict[str, Any]]
# The networks of the Drosophila preset, which `kzoo train` starts from by default, and of the LGG preset.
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


def loader(settings: Settings) -> Results:
    """The loader alone, which no backend can outrun."""
    from kzoo.data.batches import TrainingBatches
    from kzoo.data.prefetching import in_processes, prefetched, spare_cores
    from kzoo.data.samples import load_folder

    data = load_folder(kzoo.data.find_pairs(Path(settings.data, "train")), kzoo.ImageSpec(size=settings.size))
    batches, steps = TrainingBatches(data, settings.batch_size, augment=True, seed=0), range(EPOCHS * settings.steps)
    meter, processes = Meter(len(steps), settings.batch_size), max(spare_cores(), 1)
    with in_processes(batches.at, processes) as load, prefetched(load, steps, processes) as get:
        for step in steps:
            get(step)
            meter.step_done(step)
    yield {"device": "CPU", "speed": meter.result()["speed"]}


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

    watcher = Watcher(Meter(settings.steps, settings.batch_size), TIMED_EPOCH)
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
    from benchmarks.peer_training import DEVICE, Examples, Peer

    yield {"device": "GPU" if DEVICE == "cuda" else "CPU"}
    recipe = {"epochs": EPOCHS, "steps_per_epoch": settings.steps, "batch_size": settings.batch_size}
    rest = {"learning_rate": LEARNING_RATE, "weight_decay": WEIGHT_DECAY, "augment": True, "object_weight": 1}
    network, meter = Peer(kzoo.ImageSpec(size=settings.size)), Meter(settings.steps, settings.batch_size)

    def after_step(done: int) -> None:
        epoch, step = divmod(done, settings.steps)
        if epoch == TIMED_EPOCH and step in (meter.first, meter.last):
            if DEVICE == "cuda":
                torch.cuda.synchronize()
            meter.step_done(step)

    examples = Examples(Path(settings.data, "train"), network.spec, recipe | rest)
    network.fit(examples, recipe | rest, bool(settings.compiled), after_step)
    yield meter.result()
    yield {"test Dice": kzoo.evaluate(Path(settings.data, "test"), network).mean()}


if __name__ == "__main__":
    job, given = {"loader": loader, "ours": ours, "peer": peer}[sys.argv[1]], Settings(**json.loads(sys.argv[2]))
    report: dict[str, Any] = {}
    for results in job(given):
        report |= results
        Path(given.work, "report.json").write_text(json.dumps(report))
