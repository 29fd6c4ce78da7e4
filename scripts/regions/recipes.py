"""The recipes for retraining each region preset, and short trials to choose between them."""

from dataclasses import dataclass, field, replace
from typing import Any

from long_run.schedule import Schedule

from kzoo.data import Augmentation

LGG, DROSOPHILA = "cv_attention_unet_lgg", "unet_cbam_mlp_drosophila"
HERLEV, ISIC = "unet_cbam_mlp_herlev", "unet_cbam_mlp_isic"


@dataclass(frozen=True)
class Recipe:
    """One run. A ResNet18 encoder starts from ImageNet, and the plain one from nothing.

    Attributes:
        preset: The preset whose spec it has.
        sets: The data that it learns to outline.
        negatives: The sets in which it learns to find nothing, as it does in photographs. Their terms ask no
            more than those of its own data.
        plain_share: The share of examples that are only flipped and turned.
        continues: Whether it starts from the preset folder `RUNS/start/PRESET` instead.
        teacher: A finished run, whose probabilities are half of each target.
    """

    preset: str
    sets: tuple[str, ...]
    negatives: tuple[str, ...]
    architecture: str
    schedule: Schedule
    augment: Augmentation
    arguments: dict[str, Any] = field(default_factory=dict)
    plain_share: float = 0.0
    continues: bool = False
    teacher: str | None = None
    seed: int = 0


_OPEN = ("objects/dsb2018", "objects/tnbc")
_SCANS = Augmentation.for_scans(zoom=0.28, rotation=20, quarter_turns=0.05, colour=0.15, drop_channels=0.1)
_PICTURES = Augmentation(
    zoom=0.25, stretch=0.12, shift=0.06, brightness=0.25, contrast=0.3, gamma=0.3, colour=0.12, far=0.03, empty=0.01
)


def _cbam(preset: str, source: str, negatives: tuple[str, ...], scale: float, steps: int) -> Recipe:
    return Recipe(preset, (source,), negatives, "CBAMUNet", Schedule(steps, 8e-4), _PICTURES, {"scale": scale}, 0.2)


_GLIOMA = Recipe(LGG, ("lgg", "brats"), (*_OPEN, "isic"), "ChanVeseAttentionUNet", Schedule(4_000, 3e-3, True), _SCANS)
PRESETS = {
    LGG: replace(_GLIOMA, schedule=Schedule(40_000, 2e-3, muon=True), continues=True),
    DROSOPHILA: _cbam(DROSOPHILA, "drosophila", (*_OPEN, "isic", "herlev"), 0.75, 10_000),
    HERLEV: _cbam(HERLEV, "herlev", (*_OPEN, "isic", "drosophila"), 0.5, 6_000),
    ISIC: _cbam(ISIC, "isic", _OPEN, 0.5, 6_000),
}
GATES = {
    name: replace(_GLIOMA, architecture=name, arguments=arguments)
    for name, arguments in (("UNet", {}), ("AttentionUNet", {}), ("ChanVeseAttentionUNet", {"steps": 2}))
}


def _trials(preset: str) -> dict[str, Recipe]:
    """Short runs of a CBAM preset, to compare with `--validate`."""
    short = replace(PRESETS[preset], schedule=Schedule(2_000, 8e-4), teacher=None)
    name = short.sets[0]
    trials = {f"{name}_{scale}": replace(short, arguments={"scale": scale}) for scale in (0.5, 0.75, 1.0)}
    half = trials[f"{name}_0.5"]
    return trials | {
        f"{name}_taught": replace(half, teacher=f"{name}_1.0"),
        f"{name}_muon": replace(half, schedule=Schedule(2_000, 8e-4, muon=True)),
        f"{name}_long": replace(half, schedule=Schedule(6_000, 8e-4)),
    }


RECIPES = PRESETS | GATES | _trials(DROSOPHILA) | _trials(HERLEV) | _trials(ISIC)
