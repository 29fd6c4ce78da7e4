"""`kzoo presets`, `kzoo export` and `kzoo upload`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from kzoo.cli import options

_METRICS = {"dice": "Dice", "ap50": "AP50", "aji": "AJI"}


def presets() -> None:
    """List the built-in presets."""
    from kzoo.hub.catalogue import describe, list_presets

    for name in list_presets():
        spec, provenance = describe(name)
        scores = [f"{_METRICS.get(s.metric, s.metric)} {s.value:.3f} on {s.dataset}." for s in provenance.scores[:1]]
        echo("\n  ".join([name, provenance.description, f"Expects {spec.expects}.", *scores, provenance.terms]))


def export(
    preset: options.Preset,
    out: Annotated[Path | None, Option(help="NAME.onnx, which is the default, or NAME.bioimageio.zip.")] = None,
) -> None:
    """Write a preset as ONNX, or as a BioImage.IO package for Fiji, QuPath and ilastik."""
    from kzoo.engine.bioimageio import export_bioimageio
    from kzoo.engine.export import export_onnx

    out = out or Path(f"{Path(preset).resolve().name}.onnx")
    (export_bioimageio if out.suffix.lower() == ".zip" else export_onnx)(preset, out)
    echo(f"Wrote {out}")


def upload(
    address: Annotated[str, Argument(help="hf://owner/repo")],
    folder: Annotated[Path, Argument(help="A preset folder.")],
    private: Annotated[
        bool | None, Option("--private/--public", help="A new repository is private by default.")
    ] = None,
) -> None:
    """Publish a preset on the Hugging Face Hub."""
    from kzoo.hub.upload import upload_preset

    echo(f"Uploaded {upload_preset(address, folder, private=private)}")
