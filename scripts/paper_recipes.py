"""The papers' own recipes, as arguments to `kzoo.train`."""

from typing import Any, NamedTuple

from regions.recipes import DROSOPHILA, GATES, HERLEV, ISIC, LGG

from kzoo.data import Augmentation
from kzoo.models import CBAMUNet
from kzoo.training import Recipe


class Run(NamedTuple):
    """Training a new network on a preset's data."""

    preset: str
    recipe: Recipe
    arguments: dict[str, Any]
    architecture: str


def _lv(preset: str, epochs: int, decay: tuple[float, int], **ablation: Any) -> Run:
    augment = Augmentation.none(flip=0.5, flip_vertical=0.5, brightness=0.4, contrast=0.4)
    recipe = Recipe(epochs, batch_size=6, step_decay=decay, weight_decay=0, augment=augment, validation_split=0.1)
    return Run(preset, recipe, CBAMUNet.PAPER | ablation, "CBAMUNet")


def _makaroff(architecture: str) -> Run:
    augment = Augmentation.none(flip=0.5, flip_vertical=0.5, quarter_turns=1, rotation=45, zoom=0.1, shift=0.06)
    recipe = Recipe(
        300, batch_size=32, learning_rate=5e-4, step_decay=(1.0, 1), augment=augment, gate_weight=0, object_weight=1
    )
    return Run(LGG, recipe, {"widths": (64, 128, 256, 512, 1024), "stem_stride": 1}, architecture)


_ABLATIONS: dict[str, dict[str, Any]] = {
    "": {},
    "_no_attention": {"attention": False},
    "_no_mlp": {"mlp": ()},
}
# Lv et al. give no epochs for ISIC, and Makaroff and Cohen no widths or ranges of augmentation.
PAPERS = {
    **{f"lv_drosophila{name}": _lv(DROSOPHILA, 103, (0.9, 6), **change) for name, change in _ABLATIONS.items()},
    **{f"lv_herlev{name}": _lv(HERLEV, 120, (0.9, 4), **change) for name, change in _ABLATIONS.items()},
    "lv_isic": _lv(ISIC, 60, (0.8, 3)),
    **{f"makaroff_{name}": _makaroff(name) for name in GATES},
}
