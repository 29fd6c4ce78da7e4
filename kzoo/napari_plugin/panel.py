"""The panel's widgets, and what its three buttons do."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from magicgui import widgets
from magicgui.types import FileDialogMode
from napari.layers import Image, Labels
from napari.qt import create_worker
from qtpy.QtCore import QProcess

import kzoo
from kzoo.napari_plugin.examples import next_model, save_example

_SOURCE = "kzoo_image"  # in a Labels layer's metadata, the image layer that it was made from
_FOLDER = FileDialogMode.EXISTING_DIRECTORY
_PLACING = ("scale", "translate", "rotate", "shear", "affine", "units")


class Panel(widgets.Container):
    """Runs a preset on an image, saves the corrected labels, and fine-tunes the preset on all that were saved."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer, self._training = viewer, QProcess()
        self.image: Any = widgets.create_widget(annotation=Image, label="Image")
        self.preset = widgets.ComboBox(choices=kzoo.list_presets(), value="unet_nuclei", label="Preset")
        self.own_preset = widgets.FileEdit(mode=_FOLDER, label="Or your model", nullable=True)
        self.outline = widgets.PushButton(text="Outline")
        self.corrected: Any = widgets.create_widget(annotation=Labels, label="Labels")
        self.folder: Any = widgets.FileEdit(mode=_FOLDER, value=Path.home() / "kzoo_examples", label="Training folder")
        self.save = widgets.PushButton(text="Save for training")
        self.minutes = widgets.FloatSpinBox(value=5, min=0.1, max=1440, label="Minutes")
        self.fine_tune = widgets.PushButton(text="Fine-tune")
        self.status = widgets.TextEdit(value="For research, not diagnosis.")
        self.status.read_only = True
        steps = [self.image, self.preset, self.own_preset, self.outline, self.corrected, self.folder, self.save]
        super().__init__(widgets=[*steps, self.minutes, self.fine_tune, self.status])
        for button, act in ((self.outline, self._outline), (self.save, self._save), (self.fine_tune, self._fine_tune)):
            button.clicked.connect(partial(self._attempt, act))
        self._training.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._training.readyRead.connect(self._show_training)
        self._training.finished.connect(self._end_training)

    @property
    def _model(self) -> str:
        return str(self.own_preset.value or self.preset.value)

    def _say(self, text: object) -> None:
        self.status.value = ""
        self.status.native.insertPlainText(str(text))

    def _attempt(self, act: Callable[[], None], *_: Any) -> None:
        try:
            act()
        except (kzoo.KzooError, OSError) as error:
            self._say(error)

    def _outline(self) -> None:
        layer = self.image.value
        pixels = _pixels(layer)
        worker = create_worker(
            kzoo.segment, pixels if layer.rgb else pixels[..., None], self._model, _ignore_errors=True
        )
        worker.returned.connect(partial(self._show_result, layer))
        worker.errored.connect(self._say)
        worker.finished.connect(lambda: setattr(self.outline, "enabled", True))
        self.outline.enabled = False
        self._say(f"Outlining {layer.name}...")
        worker.start()

    def _show_result(self, layer: Image, result: Any) -> None:
        labels = result.instances if result.task.numbers_objects else result.mask
        labels = labels.reshape(layer.data.shape[: layer.ndim]).astype(np.int32)
        placing = {name: getattr(layer, name) for name in _PLACING}
        self._viewer.add_labels(labels, name=f"{layer.name} labels", metadata={_SOURCE: layer}, opacity=0.5, **placing)
        self.corrected.reset_choices()
        self.corrected.value = self._viewer.layers[-1]
        warning = " The image is unlike the model's training data, so check the result." * bool(result.unfamiliar)
        self._say(f"Objects: {result.instances.max()}.{warning} Correct the labels with the brush, and save them.")

    def _save(self) -> None:
        labels = self.corrected.value
        if labels is None:
            raise kzoo.InputError("Outline an image first, or add a Labels layer and paint it.")
        image = labels.metadata.get(_SOURCE, self.image.value)
        pixels = _pixels(image)
        self._say(f"Saved {save_example(self.folder.value, image.name, pixels, np.asarray(labels.data))}")

    def _fine_tune(self) -> None:
        """In a process of its own, so that napari stays quick and closing it ends the run."""
        folder = self.folder.value.resolve()
        self._trained = next_model(folder)
        options = [f"--preset={self._model}", f"--out={self._trained}", f"--minutes={self.minutes.value}"]
        command = ["-P", "-m", "kzoo", "train", str(folder), *options, "--group-by=image", "--restart"]
        self.fine_tune.enabled = False
        self._say("Starting to train...\n")
        self._training.start(sys.executable, command)

    def _show_training(self) -> None:
        self.status.native.insertPlainText(bytes(self._training.readAll().data()).decode(errors="replace"))
        self.status.native.ensureCursorVisible()

    def _end_training(self, code: int, *_: Any) -> None:
        self.fine_tune.enabled = True
        if code == 0 and (self._trained / "config.json").exists():
            self.own_preset.value = self._trained
            self._say(f"Outline now uses the new model, {self._trained}")


def _pixels(layer: Image | None) -> np.ndarray:
    if layer is None:
        raise kzoo.InputError("Open an image first.")
    if layer.multiscale:
        raise kzoo.InputError(f"{layer.name} is a slide. Run `kzoo segment` on its file.")
    if layer.ndim > 3:
        raise kzoo.InputError(f"{layer.name} has {layer.ndim} axes. Split it into images or stacks of one channel.")
    return np.asarray(layer.data[..., :3] if layer.rgb else layer.data)
