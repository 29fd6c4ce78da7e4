"""Run in a process of its own: prints how the weights move over a full batch and a last batch of one.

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
from kzoo.training.devices import all_devices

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
if len(sys.argv) > 2:
    recipe = kzoo.training.Recipe(epochs=2, steps_per_epoch=2, batch_size=4, validation_split=0.5)
    settings = {"architecture": "AttentionUNet", "arguments": {"widths": (4, 4)}, "size": 16, "verbose": 0}
    kzoo.train(sys.argv[2], sys.argv[3], recipe=recipe, **settings)
print(json.dumps([devices.replicas, steps.tolist()]))
