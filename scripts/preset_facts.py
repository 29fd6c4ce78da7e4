"""What each built-in preset expects and was trained on."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kzoo.core.spec import ImageSpec, Provenance
from kzoo.data.pairing import find_pairs, fingerprint
from kzoo.evaluation import Evaluation, evaluate
from kzoo.io import read_scan

_NOT_STATED = "Terms not stated by the source"
_NUCLEI = "fields of nuclei from the Data Science Bowl and TNBC (Naylor et al.; CC BY 4.0)"
_ENCODER = "The encoder started from timm's ImageNet ResNet18 (Apache-2.0)."


@dataclass(frozen=True)
class Facts:
    """One region preset.

    Attributes:
        tests: What the card calls each data set's test split.
        case_id: Finds a public case's identifier in its name. Without one, images are known by their pixels.
        outside: As `tests`, for sets from elsewhere that it never saw.
    """

    tests: dict[str, str]
    spec: ImageSpec
    provenance: Provenance
    case_id: str | None
    outside: dict[str, str] = field(default_factory=dict)

    @property
    def sets(self) -> list[str]:
        """The folders of its data."""
        return list(self.tests)

    def with_cases(self, data_root: Path) -> Provenance:
        images = [pair.image for one in self.sets for pair in find_pairs(data_root / one / "train")]
        if self.case_id is None:
            prints = sorted(fingerprint(read_scan(image)) for image in images)
            return self.provenance.model_copy(update={"public_images": tuple(prints)})
        cases = sorted({re.findall(self.case_id, image.name.name)[0] for image in images})
        return self.provenance.model_copy(update={"public_cases": tuple(cases)})


def evaluate_on(data_root: Path, source: str, model: Any, **options: Any) -> Evaluation:
    """The scores on one set's test split. BraTS numbers a tumour's parts, which all count."""
    if source == "brats":
        options |= {"labels": "all", "channels": {"flair": "flair"}}
    elif source == "tasks/wbc":
        options |= {"labels": [2]}  # the nucleus
    return evaluate(data_root / source / "test", model, **options)


FACTS = {
    "cv_attention_unet_lgg": Facts(
        {"lgg": "TCGA-LGG, 15 held-out patients", "brats": "BraTS 2018, 5 held-out patients, FLAIR alone"},
        ImageSpec(
            channels=("pre-contrast", "flair", "post-contrast"),
            stand_in="flair",
            field_mm=240,
            blend_mm=2.5,
            expects="an axial brain MRI with or without the skull, nose up (FLAIR alone will do)",
            classes=("tumour",),
        ),
        Provenance(
            description="Outlines the FLAIR abnormality of a glioma in axial MRI slices: the tumour with its oedema.",
            training_data="80 patients (2,806 slices) of the TCGA lower-grade glioma collection at The Cancer "
            "Imaging Archive, with the masks of Buda, Saha and Mazurowski (2019); and every fourth slice of 22 "
            "skull-stripped BraTS patients, most with a high-grade glioma (Menze et al., 2015; Bakas et al., 2017). "
            "It learnt to find nothing in photographs, ISIC 2017 lesions, and Data Science Bowl and TNBC nuclei.",
            license="cc-by-nc-sa-4.0",
            terms="Non-commercial, and for research only: the TCGA data, and so the weights, are under "
            "CC BY-NC-SA 4.0. Some of the BraTS patients are under CC BY-NC-SA 3.0.",
            limits=(
                "It saw only patients with a glioma: no healthy brains and no other diseases.",
                "It works slice by slice: it can miss a tumour's ends, and mark bright spots elsewhere.",
                "Small and faint tumours are the ones that it outlines worst.",
                "It never saw coronal or sagittal images.",
            ),
        ),
        r"TCGA_\w\w_\w{4}|Brats18_\w+?_\w+?_1|brats_2013_pat\d+_1",
    ),
    "unet_cbam_mlp_drosophila": Facts(
        {"drosophila": "Held-out synthetic and dark-field embryos"},
        ImageSpec(scaling="stretch", expects="one centred embryo that fills much of the field", classes=("embryo",)),
        Provenance(
            description="Outlines the central Drosophila embryo in a micrograph, and leaves out its neighbours.",
            training_data="1,000 synthetic scenes made of stained embryos from the Berkeley Drosophila Genome "
            "Project, and 536 dark-field crops outlined by a Roboflow user (microfluidics-image-classification, "
            '"embryos"). It is not the data of Lv et al. '
            f"It learnt to find nothing in photographs, ISIC 2017 lesions, Herlev cells, and {_NUCLEI}.",
            terms=f"The dark-field images are under CC BY 4.0. {_NOT_STATED} for the stained embryos. {_ENCODER}",
            limits=(
                "It outlines one embryo. In a field of many, crop round each.",
                "Where two embryos lie side by side near the middle, it can outline parts of both.",
                "Its bright-field scenes are synthetic; the dark-field ones' species is inferred from their look.",
                "The same embryos may recur in training and test photographs, so its score is optimistic.",
            ),
        ),
        None,
    ),
    "unet_cbam_mlp_herlev": Facts(
        {"herlev": "Herlev, held-out photographs"},
        ImageSpec(scaling="stretch", expects="one Pap-stained cell, cropped closely", classes=("nucleus",)),
        Provenance(
            description="Outlines the nucleus of a single cervical cell in a Pap smear.",
            training_data="640 cells from Herlev University Hospital (Jantzen, Norup, Dounias and Bjerregaard, 2005). "
            f"It learnt to find nothing in photographs, ISIC 2017 lesions, Drosophila embryos, and {_NUCLEI}.",
            terms=f"{_NOT_STATED}. {_ENCODER}",
            limits=(
                "It saw single cells from one hospital, not whole fields or slides.",
                "It can miss a pale nucleus, or take in a neighbouring cell's.",
            ),
        ),
        r"\d{9}-\d{9}",
        {"tasks/wbc": "From elsewhere: nuclei of white blood cells (Zheng et al.)"},
    ),
    "unet_cbam_mlp_isic": Facts(
        {"isic": "ISIC images with 2018 masks, not the official test set"},
        ImageSpec(scaling="stretch", expects="one skin lesion under a dermatoscope", classes=("lesion",)),
        Provenance(
            description="Outlines a skin lesion in a dermoscopy image.",
            training_data="1,346 images of the ISIC 2017 training and validation sets (Codella et al.). "
            f"It learnt to find nothing in photographs and {_NUCLEI}.",
            license="cc-by-4.0",
            terms="The data allows commercial use: CC0, and for some negatives CC BY 4.0 with credit to Naylor et al. "
            f"{_ENCODER}",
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
