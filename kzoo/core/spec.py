"""What a model expects of its images and where it came from. Plain data: no Keras import."""

import base64
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_CLASSES = 256  # masks are uint8
MAX_CHANNELS = 64
RGB = ("red", "green", "blue")

LowPrecision = Literal["int8", "int7", "bfloat16"]  # int7 is int8 with kernels of seven bits
Scaling = Literal["auto", "stretch", "range"]
_SCALING_WORDS = {
    "auto": "8-bit pictures as they are, anything else stretched over its own range",
    "stretch": "each file stretched over its own range",
    "range": "each channel of a file stretched over its own range",
}


class Record(BaseModel):
    """Immutable, validated data that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ImageSpec(Record):
    """How images are brought to a model, and what its classes are called.

    Attributes:
        task: What the model learns. `"regions"` is a class for each pixel, and `"instances"` a number for each
            object, so that objects may touch.
        size: The side that images are resized to, or the side of a tile.
        tiled: Whether the model works tile by tile, at the image's own resolution or a `zoom` of it.
        zoom: In the regions task, the factor by which an image is resized before it is tiled.
        keeps_aspect: Whether an image is padded to a square before it is resized, rather than stretched.
        field_mm: For scans of a body in air, the usual width of the field of view. Slices are cut or padded to a
            square of about that round the body before they are resized.
        blend_mm: In a calibrated volume, each slice's logits are blended with its neighbours' by a Gaussian of
            this standard deviation.
        channels: The name of each input channel.
        stand_in: The channel that is copied in place of a missing one, if any.
        single_channel: The name by which one channel of a file is picked, to be taken as grey.
        unit: Of the measurements, where the spacing is known.
        least_score: In the instances task, objects that score less are left out.
        scaling: The rule that brings intensities to 0..255; see `kzoo.io.Intensity`.
        volumetric: Whether the images are slices of scans, so that a patient's slice files form a volume.
            By default, whether there is a stand-in, which only scans with several sequences have.
        expects: What the images should show.
        classes: The name of each class, without the background.
        labels: For each class, the mask values that it was trained on, where they had to be picked.

    Example:
        >>> model.spec = model.spec.replace(expects="one nucleus", classes=["nucleus"])
    """

    task: Literal["regions", "instances"] = "regions"
    size: Annotated[int, Field(ge=16, le=4096)] = 256
    tiled: bool = False
    zoom: Annotated[float, Field(ge=1 / 16, le=4)] = 1.0
    keeps_aspect: bool = False
    field_mm: Annotated[float, Field(gt=0)] | None = None
    blend_mm: Annotated[float, Field(ge=0, le=20)] = 0
    channels: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CHANNELS)] = RGB
    stand_in: str | None = None
    single_channel: str | None = None
    unit: Literal["mm", "um"] = "mm"
    least_score: Annotated[float, Field(ge=0.5, le=1)] = 0.75
    scaling: Scaling = "auto"
    volumetric: bool = Field(default_factory=lambda fields: fields.get("stand_in") is not None)
    expects: str = "images like those it was trained on"
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CLASSES - 1)] = ("object",)
    labels: tuple[tuple[int, ...], ...] | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> "ImageSpec":
        if self.stand_in is not None and self.stand_in not in self.channels:
            raise ValueError(f"stand_in={self.stand_in!r} is not one of the channels {self.channels}")
        if self.labels is not None and len(self.labels) != len(self.classes):
            raise ValueError(f"labels={self.labels} needs one entry for each of the classes {self.classes}")
        if self.task == "instances" and (len(self.classes) > 1 or not self.tiled):
            raise ValueError("the instances task has one class, and is tiled")
        return self

    def replace(self, **changes: object) -> "ImageSpec":
        """A copy with some fields changed."""
        return ImageSpec.model_validate(self.model_dump() | changes)

    def summary(self) -> str:
        """One line for the user."""
        return (
            f"Expects {self.expects}. Channels: {', '.join(self.channels)}; "
            f"{self.fitting()}; intensity: {_SCALING_WORDS[self.scaling]}."
        )

    def fitting(self) -> str:
        """How images are brought to the model's size, in words."""
        if self.task == "instances":
            how = "resized to suit its objects, in tiles of"
        elif self.tiled:
            how = "native resolution in tiles of" if self.zoom == 1 else f"{self.zoom:g} times the size, in tiles of"
        elif self.field_mm:
            how = "cut round the body and resized to"
        else:
            how = "padded to a square and resized to" if self.keeps_aspect else "resized to"
        return f"{how} {self.size}x{self.size}"


def default_channels(count: int) -> tuple[str, ...]:
    """Names for channels that have none."""
    return {1: ("grey",), 3: RGB}.get(count) or tuple(f"channel{index}" for index in range(count))


def default_classes(num_classes: int) -> tuple[str, ...]:
    """Names for the foreground classes of a model with this many outputs."""
    return ("object",) if num_classes <= 2 else tuple(f"class{index}" for index in range(1, num_classes))


class Score(Record):
    """A figure measured on held-out data."""

    metric: str
    value: float
    dataset: str
    protocol: str


class FeatureSummary(Record):
    """The spread of the encoder's mean features over the training data. See `kzoo.inference.familiarity`.

    Attributes:
        width: The number of features.
        rows: A matrix of that width, as little-endian float16 in Base64.
        limit: The distance past which an input is unfamiliar.
    """

    width: Annotated[int, Field(ge=1)]
    rows: Annotated[str, Field(repr=False)]
    limit: Annotated[float, Field(gt=0)]

    @model_validator(mode="after")
    def _is_a_matrix(self) -> "FeatureSummary":
        count, rest = divmod(len(base64.b64decode(self.rows, validate=True)), 2 * self.width)
        if rest or count < 2:
            raise ValueError(f"rows must hold two or more rows of {self.width} values")
        return self


class Provenance(Record):
    """A preset's `metadata.json`: what the weights saw, under what terms, and how well they do.

    Attributes:
        name: A built-in name or a Hub repository; never a local path.
        base: The name of the preset that these weights were fine-tuned from.
        license: A licence identifier of the Hugging Face Hub.
        public_cases: Identifiers of the public cases in the training data, which `evaluate` leaves out.
        public_images: Fingerprints of public training images that have no unique name.
        holds_in: The lower precisions in which the scores were found to hold, which the compiled engine may then use.
        ranges: For 8-bit integers, the least and the largest value that each wide convolution takes in training images.
        features: What tells an unfamiliar input. It holds no image.
    """

    name: str | None = None
    base: str | None = None
    description: str = "A segmentation model trained with kzoo."
    training_data: str = "Not stated by its author."
    license: str = "unknown"
    terms: str = "Not stated by its author."
    limits: tuple[str, ...] = ()
    scores: tuple[Score, ...] = ()
    public_cases: tuple[str, ...] = ()
    public_images: tuple[str, ...] = ()
    holds_in: tuple[LowPrecision, ...] = ()
    ranges: Annotated[dict[str, tuple[float, float]], Field(repr=False)] = {}
    features: FeatureSummary | None = None

    def fine_tuned(self) -> "Provenance":
        """What still holds once the weights change: the base, its terms and its cases, not its scores."""
        if self.name is None:
            return self.model_copy(update={"scores": (), "holds_in": (), "ranges": {}, "features": None})
        return Provenance(
            base=self.name,
            description=f"Fine-tuned with kzoo from {self.name}.",
            training_data=f"Its author's own data, after the data of its base: {self.training_data}",
            license=self.license,
            terms=self.terms,
            public_cases=self.public_cases,
            public_images=self.public_images,
        )
