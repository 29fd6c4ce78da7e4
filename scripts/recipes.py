"""Every training run that the project reports, as arguments to `kzoo.train`."""

from dataclasses import dataclass, field, replace
from typing import Any

from kzoo.data import Augmentation
from kzoo.models import CBAMUNet
from kzoo.training import Recipe

LGG, DROSOPHILA = "cv_attention_unet_lgg", "unet_cbam_mlp_drosophila"
HERLEV, ISIC = "unet_cbam_mlp_herlev", "unet_cbam_mlp_isic"


@dataclass(frozen=True)
class Run:
    """Training on `preset`'s data: of a new `architecture`, or without one, of its starting weights.

    `later` is a second stage that goes on from the first.
    """

    preset: str
    recipe: Recipe
    arguments: dict[str, Any] = field(default_factory=dict)
    architecture: str | None = None
    later: Recipe | None = None


_MODERATE = Augmentation(zoom=0.2, stretch=0.1, shift=0.06, brightness=0.25, contrast=0.2, gamma=0.25, colour=0.1)
_VARIED = replace(_MODERATE, paint_out=0.6)
# The starting weights have seen every training image, so none could validate them: the last epoch is kept.
_FURTHER = Recipe(steps_per_epoch=100, learning_rate=6e-4, augment=_VARIED, validation_split=0)
_SLICES = replace(_FURTHER, learning_rate=1.5e-3, object_weight=4, augment=Augmentation.for_scans(paint_out=0.6))
_MILD = replace(
    _MODERATE, rotation=15, zoom=0.1, stretch=0.05, brightness=0.15, gamma=0.15, noise=3, far=0.02, empty=0.02
)
_SETTLE = replace(_FURTHER, learning_rate=3e-4, augment=_MILD, seed=1)
_LAST = replace(_FURTHER, augment=Augmentation(far=0.03, empty=0.02), seed=2)
_LAST_SLICES = replace(_LAST, learning_rate=1.2e-3, object_weight=2, augment=Augmentation.for_scans())

PRESETS = {
    LGG: Run(LGG, replace(_SLICES, epochs=52), {"steps": 2}, later=replace(_LAST_SLICES, epochs=62)),
    DROSOPHILA: Run(DROSOPHILA, replace(_FURTHER, epochs=10, augment=replace(_VARIED, rotation=30)), {"scale": 0.75}),
    HERLEV: Run(HERLEV, replace(_FURTHER, epochs=13), {"scale": 0.5}, later=replace(_SETTLE, epochs=5)),
    ISIC: Run(ISIC, replace(_FURTHER, epochs=13), {"scale": 0.5}, later=replace(_SETTLE, epochs=7)),
}

GATES = {
    name: Run(LGG, replace(_SLICES, epochs=5, learning_rate=2e-3), architecture=name)
    for name in ("UNet", "AttentionUNet", "ChanVeseAttentionUNet")
}

# For a GPU: each preset from the start, to convergence.
_LONG: Any = {"epochs": 150, "steps_per_epoch": 200, "batch_size": 32, "learning_rate": 1e-3, "validation_split": 0.1}
FULL = {
    name: replace(
        run,
        architecture="ChanVeseAttentionUNet" if name == LGG else "CBAMUNet",
        later=None,
        recipe=replace(_LAST_SLICES if name == LGG else _LAST, **_LONG),
    )
    for name, run in PRESETS.items()
}


def _lv(preset: str, epochs: int, decay: tuple[float, int], **ablation: Any) -> Run:
    augment = Augmentation.none(flip=0.5, flip_vertical=0.5, brightness=0.4, contrast=0.4)
    recipe = Recipe(epochs, batch_size=6, step_decay=decay, weight_decay=0, augment=augment, validation_split=0.1)
    return Run(preset, recipe, CBAMUNet.PAPER | ablation, "CBAMUNet")


def _makaroff(architecture: str) -> Run:
    augment = Augmentation.none(flip=0.5, flip_vertical=0.5, quarter_turns=1, rotation=45, zoom=0.1, shift=0.06)
    recipe = Recipe(300, batch_size=32, learning_rate=5e-4, step_decay=(1.0, 1), augment=augment, gate_weight=0)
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
