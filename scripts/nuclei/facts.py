"""What each nuclei preset expects and was trained on."""

from typing import NamedTuple

from kzoo.core.spec import ImageSpec, Provenance
from kzoo.data.object_masks import spec_for_objects

SPEC = spec_for_objects(ImageSpec(single_channel="nuclei", unit="um")).replace(classes=["nucleus"])
TEST_SETS = {
    "dsb2018": "2018 Data Science Bowl, stage 1 test",
    "tnbc": "TNBC, held-out images",
    "monuseg": "MoNuSeg 2018 test",
}
_OPEN_SETS = (
    "Images of nuclei from the 2018 Data Science Bowl (Caicedo et al., 2019; CC0), most of them fluorescent, and H&E "
    "images of triple-negative breast cancer (Naylor et al.; CC BY 4.0), with their authors' outlines."
)
_ENCODER = "The encoder started from timm's ImageNet ResNet18 (Apache-2.0)."
_LIMITS = (
    "It runs at one scale for each file, so it can miss or split nuclei far from the typical size.",
    "It works slice by slice, and does not join objects in 3D or follow them in time.",
    "It misses nuclei under a strong brown stain, and can find objects in pictures that have no nuclei.",
    "It outlines nuclei, not whole cells, and gives each pixel to one nucleus where they overlap.",
)


class Facts(NamedTuple):
    sets: tuple[str, ...]
    provenance: Provenance


FACTS = {
    "unet_nuclei": Facts(
        ("dsb2018", "tnbc"),
        Provenance(
            description="Outlines and counts nuclei, also where they touch.",
            training_data=f"{_OPEN_SETS} {_ENCODER}",
            license="cc-by-4.0",
            terms="The data allows commercial use: CC0, and CC BY 4.0 with credit to Naylor et al.",
            limits=(*_LIMITS, "It saw little H&E. For that, unet_nuclei_he is better."),
        ),
    ),
    "unet_nuclei_he": Facts(
        ("monuseg", "dsb2018", "tnbc"),
        Provenance(
            description="Outlines and counts nuclei in H&E sections, also where they touch.",
            training_data=f"H&E images from MoNuSeg (Kumar et al.; CC BY-NC 4.0). {_OPEN_SETS} Nine of scikit-image's "
            f"CC0 and public-domain photographs, as pictures without nuclei. {_ENCODER}",
            license="cc-by-nc-4.0",
            terms="Non-commercial: part of the data, and so the weights, are under CC BY-NC 4.0.",
            limits=_LIMITS,
        ),
    ),
}
