"""Matplotlib figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kzoo.inference.outlined import Outlined
from kzoo.report.overlay import LARGEST_SIDE, as_rgb, preview
from kzoo.writing.colours import colour_of


def plot_result(result: Outlined, axes: Any, index: int) -> Any:
    """Draws one slice with its contours, on new axes if there are none."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    contours = result.objects.rings[index]
    height, width = contours.shape
    axes.imshow(
        preview(result, result.scan.pixels[index], LARGEST_SIDE),
        extent=(-0.5, width - 0.5, height - 0.5, -0.5),
    )
    colours = [np.divide(colour_of(label), 255) for label in contours.labels]
    axes.add_collection(PolyCollection(list(contours), facecolors="none", edgecolors=colours), autolim=False)
    axes.set_axis_off()
    return axes


def curves_figure(history: Sequence[Mapping[str, float]]) -> Figure:
    """The loss and the Dice of each epoch."""
    figure = Figure((9, 3.5), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), ("loss", "dice"), strict=True):
        for key, label in ((score, "training"), (f"val_{score}", "validation")):
            if key in history[0]:
                axes.plot([row["epoch"] for row in history], [row[key] for row in history], ".-", label=label)
        axes.set(xlabel="epoch", title=score.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def attention_figure(image: np.ndarray, gates: Sequence[str], columns: Mapping[str, np.ndarray]) -> Figure:
    """The image, then a grid of uint8 maps: `columns` holds a `(gates, height, width)` stack under each title."""
    height, width = image.shape[:2]
    grid = np.hstack([np.vstack(list(stack)) for stack in columns.values()])
    figure = Figure((1.4 * len(columns) + 3, 1.4 * len(gates) + 0.5), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1.5, len(columns)))
    left.imshow(as_rgb(image))
    left.set_axis_off()
    right.imshow(grid, cmap="magma", vmin=0, vmax=255)
    right.set_xticks((np.arange(len(columns)) + 0.5) * width, list(columns))
    right.set_yticks((np.arange(len(gates)) + 0.5) * height, gates)
    return figure
