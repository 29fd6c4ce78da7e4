"""What each built-in preset expects and was trained on."""

import re
from dataclasses import dataclass
from pathlib import Path

from kzoo.core.spec import ImageSpec, Provenance
from kzoo.data.pairing import find_pairs, fingerprint
from kzoo.io import read_scan

_NOT_STATED = "Terms not stated by the source"
_ENCODER = "The encoder started from timm's ImageNet ResNet18 (Apache-2.0)."


@dataclass(frozen=True)
class Facts:
    """`case_id` finds a public case's identifier in its name; without one, images are known by their pixels."""

    data: str
    test_set: str
    spec: ImageSpec
    provenance: Provenance
    case_id: str | None

    def with_cases(self, data_root: Path) -> Provenance:
        images = [pair.image for pair in find_pairs(data_root / self.data / "train")]
        if self.case_id is None:
            prints = sorted(fingerprint(read_scan(image)) for image in images)
            return self.provenance.model_copy(update={"public_images": tuple(prints)})
        cases = sorted({re.findall(self.case_id, image.name.name)[0] for image in images})
        return self.provenance.model_copy(update={"public_cases": tuple(cases)})


FACTS = {
    "cv_attention_unet_lgg": Facts(
        "lgg",
        "TCGA-LGG, 15 held-out patients",
        ImageSpec(
            channels=("pre-contrast", "flair", "post-contrast"),
            stand_in="flair",
            expects="an axial slice of a brain MRI with the skull, nose up (FLAIR alone will do)",
            classes=("tumour",),
        ),
        Provenance(
            description="Outlines the FLAIR abnormality of a lower-grade glioma in axial MRI slices.",
            training_data="80 patients (2,806 slices) of the TCGA lower-grade glioma collection at The Cancer "
            "Imaging Archive, with the masks of Buda, Saha and Mazurowski (2019).",
            license="cc-by-nc-sa-4.0",
            terms="Non-commercial: the data, and so the weights, are under CC BY-NC-SA 4.0.",
            limits=(
                "It saw only patients with a lower-grade glioma: no healthy brains and no other diseases.",
                "It works slice by slice: it can miss a tumour's ends, and mark bright spots elsewhere.",
                "It never saw skull-stripped, coronal or sagittal images.",
            ),
        ),
        r"TCGA_\w\w_\w{4}",
    ),
    "unet_cbam_mlp_drosophila": Facts(
        "drosophila",
        "Held-out synthetic and dark-field embryos",
        ImageSpec(expects="one centred embryo that fills much of the field", classes=("embryo",)),
        Provenance(
            description="Outlines the central Drosophila embryo in a micrograph, and leaves out its neighbours.",
            training_data="1,000 synthetic scenes made of stained embryos from the Berkeley Drosophila Genome "
            "Project, and 536 dark-field crops outlined by a Roboflow user (microfluidics-image-classification, "
            '"embryos"). It is not the data of Lv et al.',
            terms=f"The dark-field images are under CC BY 4.0. {_NOT_STATED} for the stained embryos. {_ENCODER}",
            limits=(
                "It outlines one embryo. In a field of many, crop round each.",
                "Its bright-field scenes are synthetic; the dark-field ones' species is inferred from their look.",
                "The same embryos may recur in training and test photographs, so its score is optimistic.",
            ),
        ),
        None,
    ),
    "unet_cbam_mlp_herlev": Facts(
        "herlev",
        "Herlev, held-out photographs",
        ImageSpec(expects="one Pap-stained cell, cropped closely", classes=("nucleus",)),
        Provenance(
            description="Outlines the nucleus of a single cervical cell in a Pap smear.",
            training_data="640 cells from Herlev University Hospital (Jantzen, Norup, Dounias and Bjerregaard, 2005).",
            terms=f"{_NOT_STATED}. {_ENCODER}",
            limits=(
                "It saw single cells from one hospital, not whole fields or slides.",
                "It can miss a pale nucleus, or take in a neighbouring cell's.",
            ),
        ),
        r"\d{9}-\d{9}",
    ),
    "unet_cbam_mlp_isic": Facts(
        "isic",
        "ISIC images with 2018 masks, not the official test set",
        ImageSpec(expects="one skin lesion under a dermatoscope", classes=("lesion",)),
        Provenance(
            description="Outlines a skin lesion in a dermoscopy image.",
            training_data="1,346 images of the ISIC 2017 training and validation sets (Codella et al.).",
            license="cc0-1.0",
            terms=f"The training data is under CC0. {_ENCODER}",
            limits=(
                "It saw dermoscopy alone, not ordinary photographs. It was not tested by skin tone.",
                "It is least sure of faint lesions, whose reference outlines vary too.",
                "It can pass over a large, sharp-edged patch of one flat colour.",
                "It says where a lesion is, not what it is.",
            ),
        ),
        r"ISIC_\d+",
    ),
}
