"""A run's whole state in one file, replaced atomically after each epoch."""

import json
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from kzoo.core.atomic import replacing
from kzoo.core.errors import TrainingError, listing
from kzoo.models import Segmenter

FORMAT_VERSION = 2


class Checkpoint(keras.callbacks.Callback):
    """Keeps the weights, the optimiser, the best weights so far and the history. Stops a run that diverges.

    Args:
        settings: What a run must share with this one to take it up.
        held_out: How many patients or images validate the run.
        writes: False in all processes but one.
    """

    def __init__(
        self, path: Path, segmenter: Segmenter, settings: dict[str, Any], held_out: int, writes: bool = True
    ) -> None:
        super().__init__()
        self.path, self.weights, self.writes = path, segmenter.named_weights(), writes
        self.settings = json.loads(json.dumps(settings))
        # One hard case can swing a few cases' score by this much, and an early epoch would win by luck.
        self.margin = min(0.6 / max(held_out, 1), 0.2)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, np.ndarray] = {}

    @property
    def best_epoch(self) -> dict[str, float]:
        """The last record whose validation Dice is within `margin` of the highest; without validation, the last."""
        highest = max(record.get("val_dice", 0) for record in self.history)
        return next(record for record in self.history[::-1] if not record.get("val_dice", 0) < highest - self.margin)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        record = {"epoch": epoch + 1} | _scores(logs or {})
        weights = {name: variable.numpy().copy() for name, variable in self.weights.items()}
        if not math.isfinite(record["loss"]) or not all(np.isfinite(values).all() for values in weights.values()):
            kept = f" Epoch {epoch} is kept in {self.path}." if epoch else ""
            raise TrainingError(f"The loss became NaN in epoch {epoch + 1}. Lower the learning rate and restart.{kept}")
        self.history.append(record)
        if self.best_epoch is record:
            self.best = weights
        if self.writes:
            self._save(weights)

    def _save(self, weights: dict[str, np.ndarray]) -> None:
        tensors = {f"model/{name}": values for name, values in weights.items()}
        tensors |= {f"best/{name}": values for name, values in self.best.items()}
        tensors |= {f"optimizer/{i}": v.numpy() for i, v in enumerate(self.model.optimizer.variables)}
        state = {"format_version": FORMAT_VERSION, "settings": self.settings, "history": self.history}
        with replacing(self.path) as draft:
            save_file(
                {name: np.array(values, order="C") for name, values in tensors.items()},
                draft,
                {"state": json.dumps(state)},
            )

    def resume(self, trainer: keras.Model) -> int:
        """Takes up the saved run, if there is one. Returns the epochs done."""
        if not self.path.exists():
            return 0
        try:
            with safe_open(self.path, "numpy") as saved:
                self._check(state := json.loads(saved.metadata()["state"]))
                trainer.optimizer.build(trainer.trainable_variables)
                for name, variable in self.weights.items():
                    variable.assign(saved.get_tensor(f"model/{name}"))
                    self.best[name] = saved.get_tensor(f"best/{name}")
                for index, variable in enumerate(trainer.optimizer.variables):
                    variable.assign(saved.get_tensor(f"optimizer/{index}"))
        except SafetensorError as error:
            raise TrainingError(f"{self.path}: damaged ({error}). Start again with --restart.") from None
        self.history = state["history"]
        return len(self.history)

    def _check(self, state: dict[str, Any]) -> None:
        if state["format_version"] > FORMAT_VERSION:
            raise TrainingError(f"{self.path}: written by a newer kzoo. Upgrade kzoo.")
        if state["format_version"] == 1:
            del state["settings"]["spec"]["scaling"]  # version 1 chose it from the first image
            architecture, arguments, _ = state["settings"]["model"]  # a built-in base may have new weights by now
            arguments.pop("imagenet", None)
            state["settings"]["model"] = [
                architecture,
                self.settings["model"][1] | arguments,
                self.settings["model"][2],
            ]
        state["settings"]["spec"] = self.settings["spec"] | state["settings"]["spec"]  # it may have had fewer fields
        if changed := [name for name, value in state["settings"].items() if self.settings.get(name) != value]:
            raise TrainingError(
                f"{self.path}: an unfinished run with other settings ({listing(changed)}). "
                "Repeat its command to resume it, choose another folder, or discard it with --restart."
            )

    def restore_best(self) -> None:
        """Gives the model the weights of `best_epoch`."""
        for name, variable in self.weights.items():
            variable.assign(self.best[name])


def saved_settings(path: Path) -> dict[str, Any]:
    """The settings of the unfinished run in a checkpoint, if there is a sound one."""
    try:
        with safe_open(path, "numpy") as saved:
            return json.loads(saved.metadata()["state"])["settings"]
    except (FileNotFoundError, SafetensorError):  # resuming names the damage
        return {}


def _scores(logs: dict[str, Any]) -> dict[str, float]:
    """The total loss and the Dice, without the output's name that Keras adds in a model with several."""
    scores = {name: float(logs[name]) for name in ("loss", "val_loss") if name in logs}
    dice = {
        "val_dice" if name.startswith("val_") else "dice": float(v) for name, v in logs.items() if name.endswith("dice")
    }
    return scores | dice
