"""What every task provides. Only the methods for training import Keras."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from kzoo.objects import Objects

type Outputs = Mapping[str, np.ndarray]  # each head's `(slices, height, width, channels)`
type Look = Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]
type Grid = tuple[int, ...]  # the input's slices, height and width


class Task(ABC):
    """All that depends on what is learnt: the heads, targets, losses, decoding and scores.

    Attributes:
        numbers_objects: Whether its label images hold objects' numbers rather than classes.
        overconfidence: About how many times as much a network errs on new cases as its probabilities admit.
        scores: Those of `score` that are averaged over cases.
        main_scores: Those that the report shows.
    """

    numbers_objects: ClassVar[bool] = False
    overconfidence: ClassVar[float] = 1
    scores: ClassVar[tuple[str, ...]]
    main_scores: ClassVar[tuple[str, ...]]

    def tile_overlap(self, tile: int) -> int:
        """The least overlap between tiles of this side."""
        return tile // 4

    def zoom(self, picture: np.ndarray, predict: Look, tile: int, diameter: Any) -> float:
        """The factor by which to resize a uint8 picture before it is tiled.

        Args:
            predict: Gives the last layer's output for each of some parts of at most `tile` pixels a side.
            diameter: The objects' size in pixels, if the user gave it.
        """
        return 1.0

    @abstractmethod
    def heads(self, num_classes: int) -> dict[str, int]:
        """Each head's name and channels, in the order in which the network's last layer returns them."""

    @abstractmethod
    def named(self, joined: np.ndarray) -> Outputs:
        """The last layer's output, cut into its heads."""

    @abstractmethod
    def activation(self, num_classes: int) -> Any:
        """The Keras layer that turns the last layer's output into the model's."""

    @abstractmethod
    def loss(self, from_logits: bool = False, pooled: bool = False) -> Any:
        """The Keras loss. `pooled` is for data in which many images are empty."""

    @abstractmethod
    def metrics(self, from_logits: bool = False) -> list[Any]:
        """The Keras metrics."""

    @abstractmethod
    def annotated(self, labels: np.ndarray, classes: Sequence[str], is_volume: bool = False) -> Objects:
        """The objects that a person's `(slices, height, width)` labels stand for."""

    @abstractmethod
    def encode(self, objects: Objects) -> np.ndarray:
        """The `(slices, height, width, channels)` targets that the loss takes."""

    @abstractmethod
    def decode(
        self, outputs: Outputs, classes: Sequence[str], is_volume: bool = False, grid: Grid | None = None
    ) -> Objects:
        """The objects that a network's outputs show, on the input's grid if a zoom made that another."""

    @abstractmethod
    def probabilities(self, outputs: Outputs, grid: Grid, step: int = 1) -> np.ndarray:
        """One channel for object against background, or one for each class with the background first.

        They are on the input's grid, or on every `step`-th of its rows and columns.
        """

    @abstractmethod
    def score(self, found: Objects, truth: Objects, spacing: float | Sequence[float]) -> list[dict[str, Any]]:
        """A row of scores for each class. `spacing` is in the order of the masks' axes."""
