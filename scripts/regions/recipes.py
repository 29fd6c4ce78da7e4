"""The run for each region preset, short trials, and the comparison of gates.

A first stage and its trials are run with `--validate`. The preset's own run then goes on from it, on all cases.
The Drosophila preset starts from its folder at commit fe640a7: copy that to `RUNS/drosophila_fe640a7/preset`.
The built-in glioma preset was made by an earlier recipe, at the commit that docs/figures.md names.
"""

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
        negatives: The sets in which it learns to find nothing, as it does in photographs. Their terms allow
            every use that those of its own data do.
        plain_share: The share of examples that are only flipped and turned.
        start: A finished run, whose weights it starts from instead.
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
    start: str | None = None
    teacher: str | None = None
    seed: int = 0


_OPEN = ("objects/dsb2018", "objects/tnbc")
_SCANS = Augmentation.for_scans(zoom=0.28, rotation=20, quarter_turns=0.05, colour=0.15, drop_channels=0.1)
_PICTURES = Augmentation(
    zoom=0.25, stretch=0.2, shift=0.06, brightness=0.25, contrast=0.3, gamma=0.3, colour=0.12, far=0.06, empty=0.01
)


IMAGENET_RATE = 2e-3  # timm's ResNet18 has large kernels, which a usual rate would hardly change


def _cbam(preset: str, source: str, negatives: tuple[str, ...], schedule: Schedule) -> Recipe:
    return Recipe(preset, (source,), negatives, "CBAMUNet", schedule, _PICTURES, {"scale": 0.5}, 0.2)


def _after(start: str, scale: float, steps: int, teacher: str | None = None) -> Recipe:
    """A gentler run that goes on from a first stage."""
    schedule = Schedule(steps, IMAGENET_RATE / 3, muon=True)
    return replace(
        FIRST_STAGES[start], start=start, arguments={"scale": scale}, schedule=schedule, teacher=teacher, seed=1
    )


def _trials(start: str) -> dict[str, Recipe]:
    trials = {f"{start}_{scale}": _after(start, scale, 400) for scale in (0.5, 1.0)}
    return trials | {f"{start}_taught": _after(start, 0.5, 400, teacher=f"{start}_1.0")}


FIRST_STAGES = {
    "herlev": _cbam(HERLEV, "herlev", (*_OPEN, "isic", "drosophila"), Schedule(3_000, IMAGENET_RATE, muon=True)),
    "isic": _cbam(ISIC, "isic", _OPEN, Schedule(4_000, IMAGENET_RATE)),
}
_GLIOMA = Recipe(LGG, ("lgg", "brats"), (*_OPEN, "isic"), "ChanVeseAttentionUNet", Schedule(4_000, 3e-3, True), _SCANS)
PRESETS = {
    LGG: replace(_GLIOMA, schedule=Schedule(17_000, 3e-3, muon=True), arguments={"steps": 2}),
    DROSOPHILA: replace(
        _cbam(DROSOPHILA, "drosophila", (*_OPEN, "isic", "herlev"), Schedule(2_200, IMAGENET_RATE / 2, muon=True)),
        arguments={"scale": 0.75},
        start="drosophila_fe640a7",
    ),
    HERLEV: _after("herlev", 0.5, 2_000),
    ISIC: _after("isic", 0.5, 2_000),
}
GATES = {
    name: replace(_GLIOMA, architecture=name, arguments=arguments)
    for name, arguments in (("UNet", {}), ("AttentionUNet", {}), ("ChanVeseAttentionUNet", {"steps": 2}))
}
RECIPES = FIRST_STAGES | PRESETS | GATES | _trials("herlev") | _trials("isic")
