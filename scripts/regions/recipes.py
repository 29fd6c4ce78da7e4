"""How each region preset is trained. The CBAM networks start from ImageNet, and the others from nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

from kzoo.data import Augmentation
from regions.cases import SIDE

LGG, DROSOPHILA = "cv_attention_unet_lgg", "unet_cbam_mlp_drosophila"
HERLEV, ISIC = "unet_cbam_mlp_herlev", "unet_cbam_mlp_isic"


@dataclass(frozen=True)
class Recipe:
    """One run.

    Attributes:
        preset: The preset whose spec it has.
        sets: The data that it learns to outline.
        negatives: The sets in which it learns to find nothing, as it does in photographs. Their terms ask no
            more than those of its own data.
        live_share: The share of the steps before batch normalisation is fixed.
        plain_share: The share of examples that are only flipped and turned.
        crop: The side of the examples, until the run's last eighth.
        all_cases_from: How far into the run the validation cases are trained on too. Later scores on them are
            no longer fair.
    """

    preset: str
    sets: tuple[str, ...]
    negatives: tuple[str, ...]
    architecture: str
    steps: int
    peak_rate: float
    augment: Augmentation
    arguments: dict[str, Any] = field(default_factory=dict)
    live_share: float = 0.25
    plain_share: float = 0.0
    crop: int = SIDE
    all_cases_from: float = 2 / 3
    seed: int = 0


_OPEN = ("objects/dsb2018", "objects/tnbc")
_SCANS = Augmentation.for_scans(zoom=0.28, rotation=20, quarter_turns=0.05, colour=0.15, drop_channels=0.1)
_PICTURES = Augmentation(
    zoom=0.25, stretch=0.12, shift=0.06, brightness=0.25, contrast=0.3, gamma=0.3, colour=0.12, far=0.03, empty=0.01
)

_GLIOMA = Recipe(LGG, ("lgg", "brats"), (*_OPEN, "isic"), "ChanVeseAttentionUNet", 17_000, 3e-3, _SCANS, crop=192)
_CBAM: Any = {"architecture": "CBAMUNet", "peak_rate": 6e-4, "augment": _PICTURES, "plain_share": 0.3}
PRESETS = {
    LGG: replace(_GLIOMA, arguments={"steps": 2}),
    DROSOPHILA: Recipe(
        DROSOPHILA, ("drosophila",), (*_OPEN, "isic", "herlev"), steps=4_000, arguments={"scale": 0.75}, **_CBAM
    ),
    HERLEV: Recipe(HERLEV, ("herlev",), ("isic", "drosophila"), steps=4_000, arguments={"scale": 0.75}, **_CBAM),
    ISIC: Recipe(ISIC, ("isic",), _OPEN, steps=6_000, arguments={"scale": 0.5}, **_CBAM),
}
GATES = {
    name: replace(_GLIOMA, architecture=name, steps=4_000, all_cases_from=1, arguments=arguments)
    for name, arguments in (("UNet", {}), ("AttentionUNet", {}), ("ChanVeseAttentionUNet", {"steps": 2}))
}
RECIPES = PRESETS | GATES
