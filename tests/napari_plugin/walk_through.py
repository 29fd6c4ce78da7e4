"""Uses the panel in real napari, as a person would. The arguments are a folder and a preset."""

import sys
import time
from pathlib import Path

import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from tests.helpers import disc, picture

folder, preset = map(Path, sys.argv[1:])
viewer = napari.Viewer()
_, panel = viewer.window.add_plugin_dock_widget("kzoo", "Outline, correct and train")


def press(button):
    button.native.click()
    while not button.enabled:
        QApplication.processEvents()
        time.sleep(0.02)
    return panel.status.value


assert press(panel.outline) == "Open an image first."
viewer.add_image(picture(disc()), name="a disc", scale=(0.5, 0.5))
panel.own_preset.value, panel.folder.value = folder / "missing", folder / "examples"
assert "missing" in press(panel.outline)
panel.own_preset.value = preset
assert press(panel.outline).startswith("Objects: 1.")
labels = viewer.layers["a disc labels"]
assert np.array_equal(labels.data, disc()) and list(labels.scale) == [0.5, 0.5]

labels.brush_size = 5
labels.paint((4, 4), 1)
viewer.add_image(picture(~disc()), name="another")
panel.image.value = viewer.layers["another"]  # the labels still belong to the first
assert press(panel.save).endswith("a_disc.tif")

panel.minutes.value = 0.1
assert "new model" in press(panel.fine_tune), panel.status.value
assert panel.own_preset.value == folder / "examples_model1"
viewer.close()
