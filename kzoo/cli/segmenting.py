"""`kzoo segment`, `kzoo measure` and `kzoo demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from kzoo.cli import options
from kzoo.cli.console import prepare_for, reporting
from kzoo.core.errors import listing


def segment(
    inputs: Annotated[list[Path], Argument(metavar="INPUT", hidden=True)],
    preset: options.Preset,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder for the results.")],
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="geojson (the default), imagej, coco, svg, csv, png, tiff, nifti or rtstruct. Repeat for several.",
        ),
    ] = None,
    channels: options.Channels = None,
    spacing: options.Spacing = None,
    tiled: options.Tiled = None,
    largest: options.Largest = False,
    min_area: options.MinArea = 0,
    fill_holes: options.FillHoles = False,
    diameter: options.Diameter = None,
    unit: options.Unit = None,
    simplify: Annotated[
        float, Option(metavar="PIXELS", min=0, help="Drop points from contours, within this many pixels.")
    ] = 0,
    shard: Annotated[str, Option(metavar="I/N", help="Do only the I-th of N shares, counted from 1.")] = "1/1",
    include_masks: Annotated[
        bool, Option("--include-masks", help="Also segment the files that are taken for masks.")
    ] = False,
    region: Annotated[Path | None, Option(metavar="FILE", help="For a slide, a GeoJSON of the parts to do.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Have a Dask cluster do the work, as in tcp://host:8786.")
    ] = None,
    engine: options.Engine = "auto",
) -> None:
    """Outline and measure the objects in your images.

    Each INPUT is an image, a volume, a slide or a folder of them. You get a mask, an overlay and outlines for each,
    with one table and one report.
    """
    from kzoo.batch.run import segment_files
    from kzoo.core.spreading import connected

    prepare_for(preset, engine)
    with connected(scheduler) as client, reporting("Segmenting") as progress:
        summary = segment_files(
            inputs,
            preset,
            out,
            formats=[name.lower() for name in options.parse_list(formats) or ["geojson"]],
            simplify=simplify,
            shard=options.parse_shard(shard),
            include_masks=include_masks,
            region=region,
            client=client,
            engine=engine,
            progress=progress,
            channels=options.parse_channels(channels, inputs),
            spacing=options.parse_spacing(spacing),
            tiled=tiled,
            largest=largest,
            min_area=min_area,
            fill_holes=fill_holes,
            diameter=diameter,
            unit=unit,
        )
    counts = f"{summary.segmented} segmented, {summary.skipped} already done, {len(summary.failed)} failed"
    if summary.corrected:
        counts += f", {len(summary.corrected)} measured as you corrected them"
    if summary.unfamiliar:
        counts += f", {len(summary.unfamiliar)} unfamiliar"
    if summary.passed_over:
        counts += f", {len(summary.passed_over)} passed over"
    if summary.kept:
        counts += f". Kept as they were: {listing((kept.path for kept in summary.kept), 3)}"
    echo(f"{counts}. Open {summary.report}")
    if summary.failed:
        raise Exit(1)


def measure(
    folder: options.Folder,
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder for the tables and the report.")],
    labels: options.Labels = None,
    ignore: options.Ignore = None,
    channels: options.Channels = None,
    spacing: options.Spacing = None,
    unit: options.Unit = None,
) -> None:
    """Measure masks or outlines that you already have.

    FOLDER holds them, with or without their images, or holds the results of segment. It needs no model.
    """
    from kzoo.batch import measuring

    with reporting("Measuring") as progress:
        measured = measuring.measure(
            folder,
            out,
            labels=options.parse_labels(labels),
            ignore=options.parse_list(ignore),
            channels=options.parse_channels(channels),
            spacing=options.parse_spacing(spacing),
            unit=unit,
            progress=progress,
        )
    echo(f"{measured.count} measured, {len(measured.failed)} failed. Open {measured.report}")
    if measured.failed:
        raise Exit(1)


def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="The folder for the results.")] = Path("kzoo-demo"),
) -> None:
    """Outline a sample picture, to see what kzoo writes."""
    from kzoo.cli.demo import DESCRIPTION, PRESET, sample_picture

    echo(DESCRIPTION)
    segment([sample_picture()], PRESET, out)
