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
    out: Annotated[
        Path | None, Option(metavar="FILE", help="NAME.onnx, which is the default, or NAME.bioimageio.zip.")
    ] = None,
) -> None:
    """Save a preset for other tools, as ONNX or BioImage.IO."""
    from kzoo.engine.bioimageio import export_bioimageio
    from kzoo.engine.export import export_onnx

    out = out or Path(f"{Path(preset).resolve().name}.onnx")
    (export_bioimageio if out.suffix.lower() == ".zip" else export_onnx)(preset, out)
    echo(f"Wrote {out}")


def upload(
    address: Annotated[str, Argument(metavar="ADDRESS", hidden=True)],
    folder: options.Folder,
    private: Annotated[
        bool | None, Option("--private/--public", help="A new repository is private by default.")
    ] = None,
) -> None:
    """Publish a preset on the Hugging Face Hub.

    ADDRESS is hf://owner/repo, and FOLDER is the preset's.
    """
    from kzoo.hub.upload import upload_preset

    echo(f"Uploaded {upload_preset(address, folder, private=private)}")
