"""The `kzoo` command. Each command parses, calls the library and prints; heavy imports wait until then."""

import os
import sys
from typing import Annotated

import typer

from kzoo import __version__
from kzoo.cli import learning, presets, segmenting
from kzoo.core.errors import KzooError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    segmenting.demo,
    presets.presets,
    segmenting.segment,
    segmenting.measure,
    learning.train,
    learning.evaluate,
    presets.export,
    presets.upload,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def kzoo(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Outlines things in biomedical images. For research, not diagnosis."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main() -> None:
    """Runs the command, and turns kzoo's errors into one line and exit status 2."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if os.environ.get("KERAS_BACKEND") in ("jax", "torch"):
        # Keras imports TensorFlow wherever it is installed, only to seed it and to recognise its types.
        sys.modules.setdefault("tensorflow", None)  # type: ignore[arg-type]
    try:
        app(prog_name="kzoo")
    except (KzooError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
