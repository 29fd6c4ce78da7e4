"""Run in a process of its own: prints how the weights move over a full batch and a last batch of one.

On several TensorFlow replicas, it also prints what an overflow on each of them does.

Arguments: the number of devices and, to run `kzoo.train` as well, a data folder and an output folder.
"""

import json
import sys

import keras
import numpy as np
import tensorflow as tf

if keras.config.backend() == "tensorflow":
    copies = [tf.config.LogicalDeviceConfiguration()] * int(sys.argv[1])
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], copies)

import kzoo
from kzoo.models.optimizer import default_optimizer
from kzoo.training.devices import all_devices


def after_overflows(route):
    """`[whether the weights moved, steps taken, loss scale]` after an overflow on each replica, then after none."""
    trainer = kzoo.models.UNet(widths=(2,), dtype="mixed_float16")
    if route == "recipe":
        trainer = kzoo.training.Recipe().compiled(trainer, 4, pooled=False)
    if route == "keras":
        trainer.optimizer = keras.optimizers.LossScaleOptimizer(default_optimizer())
    trainer.optimizer.initial_scale = 8.0
    start, outcomes = [weights.numpy() for weights in trainer.trainable_weights], []
    for sample_weight in np.float32([[1e20, 1], [1, 1e20], [1, 1]]):
        trainer.fit(images[:2], masks[:2], sample_weight=sample_weight, batch_size=2, shuffle=False, verbose=0)
        now, optimizer = [weights.numpy() for weights in trainer.trainable_weights], trainer.optimizer
        assert all(np.isfinite(weights).all() for weights in now)
        moved = not all(map(np.array_equal, start, now))
        outcomes.append([moved, int(optimizer.iterations.numpy()), float(optimizer.dynamic_scale.numpy())])
    return outcomes


with all_devices() as devices:
    rng = np.random.default_rng(0)
    images, masks = np.float32(rng.uniform(0, 255, (5, 16, 16, 3))), np.float32(rng.random((5, 16, 16, 1)) > 0.5)
    model = kzoo.models.ChanVeseAttentionUNet(widths=(4, 4), steps=1)
    model.set_weights([np.float32(rng.uniform(0.01, 0.2, weights.shape)) for weights in model.get_weights()])
    for layer in model.layers:
        if hasattr(layer, "norm"):
            layer.norm.trainable = False  # batch statistics are per replica
    model.compile(keras.optimizers.SGD(0.1), kzoo.losses.DiceCrossEntropy())
    before, batches = model.get_weights(), tf.data.Dataset.from_tensor_slices((images, masks)).batch(4)
    if devices.replicas > 1:
        share = devices.share(4)
        batches = kzoo.data.fill_batches(batches, 4).map(lambda *batch: tuple(part[share] for part in batch))
    model.fit(batches, shuffle=False, verbose=0)
    steps = np.concatenate([(new - old).ravel() for new, old in zip(model.get_weights(), before, strict=True)])
    is_mirrored = keras.config.backend() == "tensorflow" and devices.replicas > 1
    overflows = {route: after_overflows(route) for route in ("fit", "recipe", "keras") if is_mirrored}
if len(sys.argv) > 2:
    recipe = kzoo.training.Recipe(epochs=2, steps_per_epoch=2, batch_size=4, validation_split=0.5)
    settings = {"architecture": "AttentionUNet", "arguments": {"widths": (4, 4)}, "size": 16, "verbose": 0}
    kzoo.train(sys.argv[2], sys.argv[3], recipe=recipe, **settings)
print(json.dumps([devices.replicas, steps.tolist(), overflows]))
