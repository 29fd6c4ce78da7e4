"""A Keras callback that pictures the attention maps as they are learned."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from kzoo.core.atomic import AnyPath, replacing
from kzoo.models import Segmenter
from kzoo.report.figures import attention_figure
from kzoo.training.devices import on_one_device


class AttentionHistory(keras.callbacks.Callback):
    """After each epoch, redraws one picture: a row for each gate, a column for each of up to ten epochs.

    The maps are kept beside it in a `.npz` file, so that a resumed run carries on with the same picture.

    Args:
        image: One `(height, width, channels)` image in 0..255, as the model takes it.
        path: The picture to write.
        segmenter: The model to look at, if it is not the one being fitted.

    Example:
        >>> model, images = kzoo.models.AttentionUNet(widths=(2, 4)), np.zeros((2, 32, 32, 3))
        >>> callback = AttentionHistory(images[0], "attention.png")
        >>> history = model.fit(images, images[..., 0], callbacks=[callback], verbose=0)
    """

    def __init__(self, image: np.ndarray, path: AnyPath, segmenter: Segmenter | None = None) -> None:
        super().__init__()
        self.image, self.path, self.segmenter = np.asarray(image).astype(np.uint8), Path(path), segmenter
        self.maps: dict[int, np.ndarray] = {}
        self._local: Segmenter | None = None

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        """Adds this epoch's maps and redraws the picture."""
        segmenter, store = self.segmenter or self.model, self.path.with_suffix(".npz")
        if epoch and not self.maps and store.exists():
            with np.load(store) as saved:
                self.maps = {int(done): saved[done] for done in saved if int(done) <= epoch}
        with on_one_device(segmenter, self._local) as self._local:
            maps = self._local.attention_maps(self.image)
        self.maps[epoch + 1] = np.rint(255 * np.stack(list(maps.values()))).astype(np.uint8)
        with replacing(store) as draft:
            np.savez(draft, **{str(done): stack for done, stack in self.maps.items()}, allow_pickle=False)
        epochs = sorted(self.maps)
        shown = [epochs[index] for index in np.unique(np.linspace(0, len(epochs) - 1, 10).round().astype(int))]
        figure = attention_figure(self.image, list(maps), {f"epoch {done}": self.maps[done] for done in shown})
        with replacing(self.path) as draft:
            figure.savefig(draft)
