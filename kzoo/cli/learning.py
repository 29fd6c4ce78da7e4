"""`kzoo train` and `kzoo evaluate`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from kzoo.cli import options
from kzoo.cli.console import import_keras_quietly, prepare_for, reporting


def train(
    folder: options.Folder,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="The preset folder to write. Default: FOLDER's name plus _model.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="The preset to fine-tune. Default: the weights of unet_nuclei.")
    ] = None,
    architecture: Annotated[
        str | None,
        Option(metavar="NAME", help="Train CBAMUNet, SlimUNet, ChanVeseAttentionUNet, AttentionUNet or UNet instead."),
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="How long to train, in place of --epochs. Default: 5 on a CPU.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Default on a GPU: 20.")] = None,
    steps_per_epoch: Annotated[int | None, Option(metavar="N", help="Default: one pass, and at least 12.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Images in each step, over all devices.")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="The peak. Default: 0.002.")] = None,
    validation_split: Annotated[
        float | None, Option(metavar="SHARE", help="The share held out. Default: 0.1, or 0 for few.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Default: 0.")] = None,
    size: Annotated[
        int | None, Option(metavar="PIXELS", min=16, max=4096, help="The side of a resized image or a tile.")
    ] = None,
    tiled: options.Tiled = None,
    zoom: Annotated[
        float | None, Option(metavar="FACTOR", min=1 / 16, max=4, help="Resize by this factor, and work in tiles.")
    ] = None,
    keep_aspect: Annotated[
        bool | None, Option("--keep-aspect/--stretch", help="Pad images to a square before resizing them.")
    ] = None,
    crop: Annotated[
        int | None, Option(metavar="PIXELS", min=16, help="The side of the parts that it learns from.")
    ] = None,
    on_object: Annotated[
        float | None, Option(metavar="SHARE", min=0, max=1, help="The share of crops placed over an object.")
    ] = None,
    object_weight: Annotated[
        float | None, Option(metavar="TIMES", help="How much more often it sees images with an object.")
    ] = None,
    augment: Annotated[
        str | None, Option(metavar="NAME=VALUE,...", help="How images are varied, as in flip=0,rotation=10; or none.")
    ] = None,
    labels: options.Labels = None,
    ignore: options.Ignore = None,
    sparse: options.Sparse = False,
    edited_only: options.EditedOnly = False,
    group_by: options.GroupBy = None,
    channels: options.Channels = None,
    restart: Annotated[bool, Option("--restart", help="Discard a finished or unfinished run in --out.")] = False,
) -> None:
    """Train a model on your images and their outlines.

    FOLDER holds images with their masks or outlines, or the results of segment. kzoo chooses each setting that you
    leave out. If a run is stopped, the same command resumes it.
    """
    from kzoo.data.prefetching import usable_cores

    # These CPU kernels nearly double TensorFlow's training speed, but are very slow on batches of one.
    if batch_size != 1:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if usable_cores() == 2:  # small operations gain more from running side by side than from a second thread each
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", "2")
    given = {
        "minutes": minutes,
        "epochs": epochs,
        "steps_per_epoch": steps_per_epoch,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "validation_split": validation_split,
        "seed": seed,
        "crop": crop,
        "on_object": on_object,
        "object_weight": object_weight,
        "augment": options.parse_augment(augment),
    }
    with reporting():
        pairs = _pairs(folder, channels, labels, ignore, sparse, edited_only)
        import_keras_quietly()  # only now, so that a folder that does not pair is refused without waiting for Keras
        from kzoo import training

        training.train(
            pairs,
            out or Path(f"{folder.resolve().name}_model"),
            preset=preset,
            architecture=architecture,
            recipe=training.Recipe(**{name: value for name, value in given.items() if value is not None}),  # type: ignore[arg-type]
            size=size,
            tiled=tiled,
            zoom=zoom,
            keep_aspect=keep_aspect,
            labels=options.parse_labels(labels),
            group_by=group_by,
            channels=options.parse_channels(channels),
            restart=restart,
            verbose=1 if os.isatty(1) else 2,
        )


def evaluate(
    folder: options.Folder,
    preset: options.Preset,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder for the CSV, the JSON and the report.")] = Path(
        "kzoo-evaluation"
    ),
    labels: options.Labels = None,
    ignore: options.Ignore = None,
    sparse: options.Sparse = False,
    edited_only: options.EditedOnly = False,
    group_by: options.GroupBy = None,
    channels: options.Channels = None,
    spacing: options.Spacing = None,
    volume: Annotated[
        bool | None,
        Option("--volume/--no-volume", help="Stack a patient's numbered files as slices. Default: as the preset says."),
    ] = None,
    tiled: options.Tiled = None,
    largest: options.Largest = False,
    min_area: options.MinArea = 0,
    fill_holes: options.FillHoles = False,
    diameter: options.Diameter = None,
    include_trained: Annotated[bool, Option("--include-trained", help="Also score cases it was trained on.")] = False,
    engine: options.Engine = "auto",
) -> None:
    """Score a model against your own masks or outlines.

    FOLDER holds images with their masks or outlines. Each score comes with a 95% interval.
    """
    from kzoo import evaluation
    from kzoo.evaluation.summary import claim_output

    claim_output(out, (folder,))
    prepare_for(preset, engine)
    with reporting("Evaluating") as progress:
        scores = evaluation.evaluate(
            _pairs(folder, channels, labels, ignore, sparse, edited_only),
            preset,
            labels=options.parse_labels(labels),
            group_by=group_by,
            channels=options.parse_channels(channels),
            spacing=options.parse_spacing(spacing),
            volume=volume,
            largest=largest,
            include_trained=include_trained,
            engine=engine,
            progress=progress,
            tiled=tiled,
            min_area=min_area,
            fill_holes=fill_holes,
            diameter=diameter,
        )
    report = scores.save(out)
    echo(f"{scores}\nOpen {report}")


def _pairs(
    folder: Path, channels: str | None, labels: list[str] | None, ignore: list[str] | None, sparse: bool, edited: bool
) -> Any:
    from kzoo.data.pairing import find_pairs

    chosen = {"labels": options.parse_labels(labels), "ignore": options.parse_list(ignore)}
    return find_pairs(folder, options.parse_channels(channels), **chosen, sparse=sparse, edited_only=edited)
