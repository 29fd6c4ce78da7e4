"""Exports a preset as a BioImage.IO package, the model format that Fiji, QuPath and ilastik read."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import cv2
import numpy as np

from kzoo.core.atomic import AnyPath, replacing
from kzoo.core.errors import KzooError, naming_extra
from kzoo.core.spec import RGB, ImageSpec
from kzoo.engine.compiled_graph import run_each
from kzoo.engine.export import OPSET, convert
from kzoo.hub.card import as_text, card_text
from kzoo.hub.catalogue import open_preset
from kzoo.hub.preset import Preset, sha256
from kzoo.instances.heads import WORKING_DIAMETER
from kzoo.tasks import task_of

SUFFIX = ".bioimageio.zip"
_PERCENTILES = {"min_percentile": 0.05, "max_percentile": 99.95}
_DRAWINGS = 24
_U_NET = {"text": "Ronneberger, Fischer and Brox (2015), U-Net", "url": "https://arxiv.org/abs/1505.04597"}
_PAPERS = {
    "CBAMUNet": {
        "text": "Lv et al. (2023), Contour extraction of medical images using an attention-based network",
        "doi": "10.1016/j.bspc.2023.104828",
    },
    "ChanVeseAttentionUNet": {
        "text": "Makaroff and Cohen (2023), Chan-Vese Attention U-Net: An attention mechanism for robust segmentation",
        "url": "https://arxiv.org/abs/2306.16098",
    },
}


def export_bioimageio(preset: AnyPath, path: AnyPath) -> None:
    """Writes a preset's ONNX weights, preprocessing, test tensors, card, terms and citations as one package.

    It needs the `bioimageio` extra, and no network. The card says what is left to the tool that runs it.

    Args:
        preset: A preset's name, folder or Hub address.
        path: The file to write. Its name ends in `.bioimageio.zip`.
    """
    if not Path(path).name.lower().endswith(SUFFIX):
        raise KzooError(f"{path}: the name must end in {SUFFIX}")
    with naming_extra("bioimageio", "A BioImage.IO package"):
        from bioimageio.spec import InvalidDescr, ValidationContext, build_description, save_bioimageio_package
    opened = open_preset(preset)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fields = _write_files(opened, Path(path).name[: -len(SUFFIX)], folder)
        # Its checks of files would also ask the network about each citation.
        with ValidationContext(root=folder, perform_io_checks=False, log_warnings=False) as context:
            description = build_description(fields, context=context)
            if isinstance(description, InvalidDescr):
                raise KzooError(f"{preset}: BioImage.IO cannot describe it: {description.get_reason()}")
            with replacing(path) as draft:
                save_bioimageio_package(description, output_path=draft)


def _write_files(preset: Preset, name: str, folder: Path) -> dict[str, Any]:
    """Writes the package's files, and returns the fields that describe them."""
    from bioimageio.spec.model.v0_5 import LicenseId, ModelDescr

    spec, provenance, graph = preset.config.spec, preset.provenance, convert(preset, "whole")
    (folder / "weights.onnx").write_bytes(graph)
    image, output = _test_tensors(spec, graph)
    np.save(folder / "test_input.npy", image)
    np.save(folder / "test_output.npy", output)
    duties = "\n".join(f"- {as_text(duty)}" for duty in _left_to_the_tool(spec))
    card = card_text(preset.config, provenance)
    (folder / "README.md").write_text(f"{card}\n## What this package leaves to your tool\n\n{duties}\n", "utf-8")

    def file(name: str) -> dict[str, str]:
        return {"source": name, "sha256": sha256(folder / name)}

    licences = {one.lower(): one for one in get_args(LicenseId.root_model.model_fields["root"].annotation)}
    (folder / "TERMS.txt").write_text(f"{provenance.terms}\n", "utf-8")
    return {
        "type": "model",
        "format_version": ModelDescr.implemented_format_version,
        "name": re.sub(r"[^\w+\- ()]", "_", f"kzoo {provenance.name or name}", flags=re.ASCII)[:64],
        "description": provenance.description[:512],
        "documentation": file("README.md"),
        "license": licences.get(provenance.license) or file("TERMS.txt"),
        "cite": [paper for paper in (_PAPERS.get(preset.config.architecture), _U_NET) if paper],
        "tags": ["kzoo", "2d", "semantic-segmentation"],
        "inputs": [_input(spec) | {"test_tensor": file("test_input.npy")}],
        "outputs": [_output(spec) | {"test_tensor": file("test_output.npy")}],
        "weights": {"onnx": file("weights.onnx") | {"opset_version": OPSET}},
    }


def _is_stretched(spec: ImageSpec) -> bool:
    """A package has one rule for all files. Only a model of colour pictures is likely to have seen 8 bits alone."""
    return spec.scaling != "auto" or spec.channels != RGB or spec.volumetric or task_of(spec).numbers_objects


def _axes(channels: tuple[str, ...], sides: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    spaces = [{"type": "space", "id": name} | side for name, side in sides.items()]
    return [{"type": "batch"}, {"type": "channel", "channel_names": list(channels)}, *spaces]


def _input(spec: ImageSpec) -> dict[str, Any]:
    shares_range = spec.channels == RGB and spec.scaling != "range" and not spec.volumetric
    stretch = [
        {"id": "scale_range", "kwargs": _PERCENTILES | {"axes": ["channel"] * shares_range + ["y", "x"]}},
        {"id": "clip", "kwargs": {"min": 0.0, "max": 1.0}},
        {"id": "scale_linear", "kwargs": {"gain": 255.0}},
    ]
    side: dict[str, Any] = {"size": {"min": 4 * _halo(spec), "step": 16} if spec.tiled else {"min": 16, "step": 1}}
    # Whether a tool may split the image. Left out, it would claim that tiles give exactly the whole image's result.
    side |= {"concatenable": spec.tiled}
    axes = _axes(spec.channels, {"y": side, "x": side})
    return {"id": "image", "axes": axes, "preprocessing": stretch if _is_stretched(spec) else []}


def _output(spec: ImageSpec) -> dict[str, Any]:
    names = spec.classes if len(spec.classes) == 1 else ("background", *spec.classes)
    halo = {"halo": _halo(spec)} if spec.tiled else {}
    sides = {name: {"size": {"tensor_id": "image", "axis_id": name}} | halo for name in "yx"}
    return {"id": "probability", "axes": _axes(("inside", "depth") if task_of(spec).numbers_objects else names, sides)}


def _halo(spec: ImageSpec) -> int:
    """Half of the overlap between kzoo's own tiles, in the input's pixels."""
    return max(round(task_of(spec).tile_overlap(spec.size) / 2 / spec.zoom / 4), 1) * 4


def _test_tensors(spec: ImageSpec, graph: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The drawing to which the model answers most, and that answer. BioImage.IO refuses an answer of all zeros."""
    side = max(8 * _halo(spec), 128) if spec.tiled else 128
    images = _drawings(side, len(spec.channels))
    outputs = run_each(graph, images)
    best = outputs.std((2, 3)).sum(1).argmax()
    return images[best][None], outputs[best][None]


def _drawings(side: int, channels: int) -> np.ndarray:
    """Mottled blobs in random colours, so that the package holds nobody's image."""
    rng, (y, x) = np.random.default_rng(0), np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    images = []
    for _ in range(_DRAWINGS):
        height, width = rng.uniform(0.15, 0.7, 2)
        blob = ((1 - np.hypot(y / height, x / width)) * 10).clip(0, 1)
        mottling = 1 + 0.2 * cv2.resize(rng.normal(size=(side // 8, side // 8)), (side, side))
        background, inside = rng.uniform(0, 1, (2, 1, 1, 1)) * rng.uniform(170, 300, (2, channels, 1, 1))
        images.append(background + (inside - background) * blob * mottling)
    drawn = np.array(images, np.float32).clip(0, 255).round()
    drawn[..., 0, :], drawn[..., -1, :] = 0, 255  # so that preprocessing leaves them as they are
    return drawn


def _left_to_the_tool(spec: ImageSpec) -> list[str]:
    duties = [f"Give it these channels, in this order: {', '.join(spec.channels)}."]
    if spec.channels == RGB or spec.stand_in:
        duties[0] += f" Repeat {spec.stand_in or 'a grey image'} for those that you lack."
    if not _is_stretched(spec):
        duties.append("Give it 8-bit values, from 0 to 255.")
    if task_of(spec).numbers_objects:
        duties += [
            f"Resize the image so that objects are about {WORKING_DIAMETER:g} pixels across.",
            "Split objects that touch. The first channel above 0.5 is the mask. The second rises from 0 at an "
            "object's edge to 1 in its middle, so run a watershed from where it is above 0.6.",
        ]
    else:
        duties.append("Make the mask: where the probability is above 0.5 or, with several classes, the highest.")
    if not spec.tiled:
        duties.append("Give it each image whole, not in tiles. The model resizes it.")
    if spec.volumetric:
        duties.append("Give it upright axial slices. It stretches each slice's values, and kzoo a whole volume's.")
    if spec.field_mm:
        duties.append(f"Cut or pad slices to a square of about {spec.field_mm:g} mm round the body.")
    return [*duties, "Judge the result. The package gives no confidence, and does not tell unfamiliar inputs."]
