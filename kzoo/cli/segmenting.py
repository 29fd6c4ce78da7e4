"""`kzoo segment` and `kzoo demo`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, echo

from kzoo.cli import options
from kzoo.cli.console import reporting
from kzoo.core.errors import listing


def segment(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Images, volumes and folders of them.")],
    preset: options.Preset,
    out: Annotated[Path, Option(help="The folder for the results.")],
    formats: Annotated[
        list[str] | None,
        Option(
            "--format",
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
    unit: Annotated[
        Literal["mm", "um", "px"] | None,
        Option(help="Of the measurements. Default: the preset's, or px if not calibrated."),
    ] = None,
    simplify: Annotated[float, Option(min=0, help="Drop points from contours, within this many pixels.")] = 0,
    shard: Annotated[str, Option(metavar="I/N", help="Do only the I-th of N shares, counted from 1.")] = "1/1",
    include_masks: Annotated[
        bool, Option("--include-masks", help="Also segment the files that are taken for masks.")
    ] = False,
    engine: options.Engine = "auto",
) -> None:
    """Write a mask, an overlay and outlines for each input, with a table and a report."""
    from kzoo.batch.run import segment_files

    with reporting("Segmenting") as progress:
        summary = segment_files(
            inputs,
            preset,
            out,
            formats=[name.strip().lower() for text in formats or ["geojson"] for name in text.split(",")],
            simplify=simplify,
            shard=options.parse_shard(shard),
            include_masks=include_masks,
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
    if summary.unfamiliar:
        counts += f", {len(summary.unfamiliar)} unfamiliar"
    if summary.passed_over:
        counts += f", {len(summary.passed_over)} passed over"
    if summary.kept:
        counts += f". Kept as they were: {listing((kept.path for kept in summary.kept), 3)}"
    echo(f"{counts}. Open {summary.report}")
    if summary.failed:
        raise Exit(1)


def demo(out: Annotated[Path, Option(help="The folder for the results.")] = Path("kzoo-demo")) -> None:
    """Outline a sample picture, to see what kzoo writes."""
    from kzoo.cli.demo import DESCRIPTION, PRESET, sample_picture

    echo(DESCRIPTION)
    segment([sample_picture()], PRESET, out)
