"""Options that several commands share, and how their text is parsed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

# Each command's own text explains its arguments, because typer would list them with their Python types.
Folder = Annotated[Path, Argument(metavar="FOLDER", hidden=True)]
Preset = Annotated[
    str,
    Option("--preset", metavar="NAME", help="A preset's name, a folder, hf://owner/repo[@revision], or a .keras file."),
]
Channels = Annotated[
    str | None,
    Option(
        metavar="NAME=WHAT,...",
        help="For each of the model's channels: its name or index in the file, as in nuclei=DAPI; or the ending of "
        "its file's name, as in pre-contrast=t1,flair=flair,post-contrast=t1ce.",
    ),
]
Labels = Annotated[
    list[str] | None,
    Option(
        "--labels",
        metavar="[NAME=]VALUE,...",
        help="Mask values, #rrggbb colours or outlines' classes that count as the object, or 'all'. "
        "Repeat with NAME= for classes, or say 'classes' or 'objects' for a class or an object of each value.",
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="VALUE,...", help="Mask values of pixels that nobody has labelled, such as 255.")
]
Sparse = Annotated[
    bool, Option("--sparse", help="Only painted pixels count. In a mask, 1 paints the background and 2 the object.")
]
EditedOnly = Annotated[
    bool, Option("--edited-only", help="Of segment's results, take only those that you have corrected.")
]
Unit = Annotated[
    Literal["mm", "um", "px"] | None,
    Option(metavar="mm|um|px", help="Of the measurements. Images with no calibration are in px."),
]
GroupBy = Annotated[
    str | None,
    Option(metavar="RULE", help="A regular expression that finds the patient in a name, or 'folder', or 'image'."),
]
Spacing = Annotated[str | None, Option(metavar="X[,Y[,Z]]", help="Millimetres between pixels, in place of the file's.")]
Tiled = Annotated[
    bool | None,
    Option("--tiled/--resized", help="Work at native resolution in tiles. Default: as the preset was trained."),
]
Largest = Annotated[bool, Option("--largest", help="Keep only the largest object; in a volume, the largest in 3D.")]
MinArea = Annotated[float, Option(metavar="PIXELS", min=0, help="Drop objects of fewer square pixels.")]
FillHoles = Annotated[bool, Option("--fill-holes", help="Fill the holes in objects.")]
Diameter = Annotated[
    float | None,
    Option(metavar="PIXELS", min=1, help="For nuclei or cells, their typical width in pixels. Default: estimated."),
]
Engine = Annotated[
    Literal["auto", "compiled", "keras"],
    Option(metavar="auto|compiled|keras", help="What runs the model. auto takes Keras only where it can use a GPU."),
]


def parse_channels(text: str | None, inputs: Sequence[Path] = ()) -> dict[str, int | str] | None:
    """`NAME=WHAT,...`, or bare names for as many input files in their order."""
    if text is None:
        return None
    items = [item.strip().partition("=") for item in text.split(",")]
    if len(items) == len(inputs) and not any(sign for _, sign, _ in items):
        return {name: path.name for (name, _, _), path in zip(items, inputs, strict=True)}
    # Leading zeros mark a name's ending, as in case_0001.nii.gz.
    channels = {name: int(what) if what.isdecimal() and what == str(int(what)) else what for name, _, what in items}
    if "" in channels.values() or len(channels) < len(items) or len(set(map(type, channels.values()))) > 1:
        raise BadParameter("write NAME=ENDING for every channel, or NAME=INDEX for every one", param_hint="--channels")
    return channels


def parse_labels(texts: list[str] | None) -> Any:
    """The values of `--labels` as the library's `labels` argument."""
    if not texts or texts in (["all"], ["classes"], ["objects"]):
        return texts[0] if texts else None
    classes: dict[str, list[str]] = {}
    for name, _, values in (text.rpartition("=") for text in texts):
        classes.setdefault(name or "object", []).extend(value.strip() for value in values.split(","))
    return classes


def parse_augment(text: str | None) -> dict[str, float] | bool | None:
    """`NAME=VALUE,...` or `none`, as a recipe's `augment`."""
    if text is None or text == "none":
        return None if text is None else False
    try:
        return {name.strip(): float(value) for name, value in (item.split("=") for item in text.split(","))}
    except ValueError:
        raise BadParameter("write NAME=NUMBER, as in flip=0,rotation=10; or none", param_hint="--augment") from None


def parse_list(texts: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between them."""
    return [value.strip() for text in texts or () for value in text.split(",")]


def parse_spacing(text: str | None) -> list[float] | None:
    """`X[,Y[,Z]]` as numbers."""
    try:
        return None if text is None else [float(step) for step in text.split(",")]
    except ValueError:
        raise BadParameter("write millimetres as X, X,Y or X,Y,Z", param_hint="--spacing") from None


def parse_shard(text: str) -> tuple[int, int]:
    """`I/N` as two numbers."""
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise BadParameter("write I/N, as in 2/8", param_hint="--shard")
    return int(index), int(count)
