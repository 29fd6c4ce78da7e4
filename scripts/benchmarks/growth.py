"""The calls that have no peer, each on an input whose size grows with `scale`. Times are seconds."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib.figure
import nibabel
import numpy as np
from PIL import Image
from scipy import special

import kzoo
from benchmarks import inputs
from benchmarks.timing import seconds
from kzoo.batch.run import segment_files
from kzoo.inference import Segmentation
from kzoo.io import Intensity, read_scan
from kzoo.tasks import Regions

LGG = "cv_attention_unet_lgg"
Calls = Iterator[tuple[str, Callable[[], object]]]


def _images(scale: int, folder: Path) -> Calls:
    engine, side = kzoo.load_engine(LGG), round(1024 * scale**0.5)
    photograph = Image.fromarray(inputs.images(1)[0].astype(np.uint8)).resize((side, side))
    photograph.save(picture := folder / "picture.png")
    nibabel.save(nibabel.Nifti1Image(inputs.images(24 * scale)[..., 0].T, np.eye(4)), volume := folder / "v.nii.gz")
    yield "`segment` and contours, a 1024² PNG", lambda: engine.segment(picture).contours
    yield "The same, tiled", lambda: engine.segment(picture, tiled=True).contours
    yield "`attention_maps`", partial(engine.attention_maps, picture)
    yield "`segment` and save, 24 NIfTI slices", lambda: engine.segment(volume).save(folder / "mask.nii.gz")


def _results(scale: int, folder: Path) -> Calls:
    field = inputs.many_objects(round(1024 * scale**0.5))
    scan = read_scan((255 * field).astype(np.uint8))
    task, outputs = Regions(), {"logits": special.logit(field.clip(1e-6, 0.999))[None, ..., None]}
    result = Segmentation(scan, Intensity.of(scan), task.decode(outputs, ["cell"]), task=task, outputs=outputs)

    def plot() -> None:
        result.plot((figure := matplotlib.figure.Figure()).subplots())
        figure.savefig(folder / "plot.png")

    yield "`measure`, 400 cells in 1024²", result.measure
    yield "`cleaned`, all three ways", partial(result.cleaned, largest=True, min_area=30, fill_holes=True)
    yield "`simplified`", lambda: result.simplified(0.5).contours
    yield "`confidence`", lambda: replace(result).confidence
    yield "`plot`", plot
    for suffix in (".png", ".tif", ".geojson", ".zip", ".json", ".svg", ".csv"):
        yield f"`save` as `{suffix}`", partial(result.save, folder / f"result{suffix}")
    segments = list(np.stack([result.contours.points, result.contours.following()], 1)[: 10_000 * scale])
    yield "`chain`, 10,000 segments", partial(kzoo.contours.chain, segments)


def _folders(scale: int, folder: Path) -> Calls:
    inputs.write_labelled(data := folder / "labelled", 50 * scale, ".png")

    def segment_afresh() -> None:
        shutil.rmtree(folder / "out", ignore_errors=True)
        segment_files([data], LGG, folder / "out")

    yield "`from_folder`, 50 pairs", partial(kzoo.data.from_folder, data)
    yield "`evaluate` and save", lambda: kzoo.evaluate(data, LGG).save(folder / "scores")
    yield "Segmenting that folder", segment_afresh
    yield "The same, already finished", partial(segment_files, [data], LGG, folder / "out")


def timings(scale: int, scratch: str) -> dict[str, float]:
    (folder := Path(scratch, f"growth{scale}")).mkdir()
    return {
        name: seconds(call, 0.3, 1) for calls in (_images, _results, _folders) for name, call in calls(scale, folder)
    }
