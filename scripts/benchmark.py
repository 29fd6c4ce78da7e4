"""Times kzoo beside its peers, and prints Markdown tables. See docs/speed.md for the peers' environment."""

import argparse
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import contourpy
import numpy as np
from benchmarks import inputs
from benchmarks.cluster import on_cluster
from benchmarks.slides import write_slide
from benchmarks.timing import cpu_seconds, job, run, seconds, seconds_in_turn
from PIL import Image
from skimage import measure

import kzoo
from kzoo.engine.compiled_graph import CompiledGraph, import_openvino, low_precisions
from kzoo.engine.int8 import measure_ranges
from kzoo.evaluation import surface_distances
from kzoo.hub.catalogue import describe

BACKENDS = ("tensorflow", "jax", "torch")
LGG = "cv_attention_unet_lgg"
REGION_PRESETS = [name for name in kzoo.list_presets() if describe(name)[0].task == "regions"]
COLUMNS = {"growth": "Usual, ms | Ten times, ms | Growth", "training": "kzoo | Peer | Lead"}
KZOO = (sys.executable, "-m", "kzoo")


class Row(NamedTuple):
    work: str
    ours: float
    peer: float


class Bench(NamedTuple):
    peer_python: str
    scratch: Path
    stardist: list[str] | None
    tasks: list[Path]

    def peer(self, function: str, *arguments: object) -> Any:
        return job(self.peer_python, "peers", function, *arguments)

    def ours(self, backend: str, function: str, *arguments: object) -> Any:
        return job(sys.executable, "ours", function, *arguments, KERAS_BACKEND=backend)


def contours(_: Bench) -> Iterator[Row]:
    """Against the faster of contourpy and scikit-image. Both sides return a list of arrays, or packed arrays."""

    def with_contourpy(values: np.ndarray, line_type: str) -> object:
        return contourpy.contour_generator(z=values, name="serial", line_type=line_type, corner_mask=False).lines(0.5)

    def as_list_with_nesting(values: np.ndarray) -> object:
        rings = kzoo.find_contours(values)
        return list(rings), rings.parents

    for name, values in inputs.contour_inputs():
        packed, separate = (
            seconds(partial(with_contourpy, values, kind), 0.3) for kind in ("ChunkCombinedOffset", "Separate")
        )
        # On large noise, scikit-image is over ten times slower than contourpy.
        skips = "noise" in name and values.size > 256**2
        scikit = np.inf if skips else seconds(partial(measure.find_contours, values, 0.5), 0.3, 1)
        yield Row(name, seconds(partial(kzoo.find_contours, values), 0.3), min(packed, separate, scikit))
        yield Row(
            f"{name}: listed and nested", seconds(partial(as_list_with_nesting, values), 0.3), min(separate, scikit)
        )


def distances(bench: Bench) -> Iterator[Row]:
    """Hausdorff, its 95th percentile and the mean surface distance, against the faster of MONAI and MedPy."""
    peer = bench.peer("distances")
    for name, prediction, truth in inputs.mask_pairs():
        yield Row(name, seconds(partial(surface_distances, prediction, truth), 0.3), peer[name])


def compiled(bench: Bench) -> Iterator[Row]:
    """An image through OpenVINO, against the peer U-Net there, which runs in int8 too."""
    bench.peer("export", str(bench.scratch / "peer.onnx"))
    graph, batch = (bench.scratch / "peer.onnx").read_bytes(), inputs.images(8).astype(np.uint8)
    ranges = measure_ranges(graph, batch, import_openvino().Core())
    peer = CompiledGraph(lambda: graph, bench.scratch, "peer", low_precisions(), ranges)
    for name in REGION_PRESETS:
        calls = {"ours": partial(kzoo.load_engine(name).run, batch), "peer": partial(peer.run, batch)}
        yield Row(name, *(time / len(batch) for time in seconds_in_turn(calls, 6).values()))


def predict(bench: Bench) -> Iterator[Row]:
    """An image through `model.predict`, against the peer U-Net in PyTorch."""
    has_gpu = bench.peer("has_gpu")
    for batch_size in (1, 64) if has_gpu else (8,):
        modes = {"eager": False} | ({"torch.compile": True} if has_gpu else {})
        peers = {mode: bench.peer("predict", batch_size, is_compiled) for mode, is_compiled in modes.items()}
        for backend in BACKENDS:
            for name, ours in bench.ours(backend, "predict", REGION_PRESETS, batch_size).items():
                yield from (Row(f"{name}, {backend}, batch {batch_size}, peer {m}", ours, peers[m]) for m in peers)


def gates(bench: Bench) -> Iterator[Row]:
    """An image through Chan-Vese gates, against the same network with plain gates."""
    from benchmarks.ours import gate_models

    times = {backend: bench.ours(backend, "gates", 8) for backend in BACKENDS}
    calls = {}
    for index, (name, model) in enumerate(gate_models().items()):
        model.save_to_preset(folder := bench.scratch / f"gates{index}")
        calls[name] = partial(kzoo.load_engine(folder).run, inputs.images(8))
    times["compiled"] = {name: time / 8 for name, time in seconds_in_turn(calls, 10).items()}
    for backend, of_model in times.items():
        plain = of_model.pop("plain")
        yield from (Row(f"{name}, {backend}", ours, plain) for name, ours in of_model.items())


def layers(bench: Bench) -> Iterator[Row]:
    """`ChanVese` against scikit-image, and `DistanceTransform` against Kornia."""
    peer = bench.peer("chan_vese")
    yield from (Row(f"ChanVese, 512², 100 steps, {name}", bench.ours(name, "chan_vese"), peer) for name in BACKENDS)
    for side in inputs.SIDES[:2]:
        peer, peer_error = bench.peer("distance_transform", side)
        for backend in BACKENDS:
            ours, error = bench.ours(backend, "distance_transform", side)
            yield Row(f"DistanceTransform, {side}², {backend}, error {error:.0e} against {peer_error:.0e}", ours, peer)


def commands(bench: Bench) -> Iterator[Row]:
    """Whole processes: `kzoo segment` against a plain script, and start-up against `import numpy, cv2`."""
    out, slices = bench.scratch / "out", inputs.images(20).astype(np.uint8)

    def afresh(call: Callable[[], object]) -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        call()

    for count, repeats in ((1, 3), (500, 1)):
        (folder := bench.scratch / f"slices{count}").mkdir()
        for index in range(count):
            Image.fromarray(slices[index % len(slices)]).save(folder / f"{index}.tif")
        ours = partial(run, *KZOO, "segment", folder, "--preset", LGG, "--out", out)
        peer = partial(bench.peer, "segment_folder", str(folder), str(out))
        times = (seconds(partial(afresh, call), 0, repeats, warm_up=count == 1) for call in (ours, peer))
        yield Row(f"kzoo segment, {count} at 256²", *times)
    baseline = seconds(partial(run, sys.executable, "-c", "import numpy, cv2"))
    yield Row("kzoo --help", seconds(partial(run, *KZOO, "--help")), baseline)
    yield Row("import kzoo", seconds(partial(run, sys.executable, "-c", "import kzoo")), baseline)


def nuclei(bench: Bench) -> Iterator[Row]:
    """An H&E file to its label image, against StarDist; and the measurements, against scikit-image's."""
    if not bench.stardist:
        return
    (python, trained, image), engine = bench.stardist, kzoo.load_engine("unet_nuclei_he")
    peer = job(python, "stardist_peer", "file_to_labels", trained, image)
    yield Row("unet_nuclei_he", seconds(lambda: engine.segment(image).instances, 5), peer)
    result = engine.segment(image)
    shape = ("area", "perimeter", "centroid", "bbox", "feret_diameter_max", "eccentricity", "solidity")
    wanted = (*shape, "axis_major_length", "axis_minor_length", "intensity_mean", "intensity_min", "intensity_max")
    peer = seconds(partial(measure.regionprops_table, result.instances, result.scan.pixels[0], wanted))
    # A fresh copy each time, so that tracing the outlines counts.
    ours = seconds(lambda: replace(result, objects=replace(result.objects)).measure())
    yield Row(f"measure, {result.objects.count} nuclei", ours, peer)


def slides(bench: Bench) -> Iterator[Row]:
    """A slide that is all tissue, from its file to its outlines, table and labels, against StarDist's polygons."""
    if not bench.stardist:
        return
    (python, trained, image), path = bench.stardist, bench.scratch / "slide.ome.tif"
    write_slide(path, kzoo.io.read_scan(image).pixels[0], 6144)
    kzoo.load_engine("unet_nuclei_he")  # compiled before the clock starts
    start = time.perf_counter()
    kzoo.segment_files([path], "unet_nuclei_he", bench.scratch / "slide")
    ours = time.perf_counter() - start
    yield Row("6144², unet_nuclei_he", ours, job(python, "stardist_peer", "slide_to_outlines", trained, str(path)))


def cluster(bench: Bench) -> Iterator[Row]:
    """A slide on two Dask workers of one core each, against one. Then each tile's CPU time, against a worker's."""
    if not bench.stardist:
        return
    write_slide(path := bench.scratch / "large.ome.tif", kzoo.io.read_scan(bench.stardist[2]).pixels[0], 12_288)
    one, two = (on_cluster(path, bench.scratch / f"cluster{workers}", workers) for workers in (1, 2))
    yield Row("12,288², unet_nuclei_he", two.seconds, one.seconds)
    yield Row("the scheduler", two.scheduler / two.tiles, two.workers / two.tiles)
    yield Row("the process that writes", two.writer / two.tiles, two.workers / two.tiles)


def training(bench: Bench) -> Iterator[Row]:
    """Test Dice after `kzoo train`, against the peer U-Net's after twice that CPU time."""
    for task in bench.tasks:
        used = cpu_seconds(*KZOO, "train", task / "train", "--out", bench.scratch / task.name, "--minutes", 2)
        dice = float(
            np.nanmean([case["dice"] for case in kzoo.evaluate(task / "test", bench.scratch / task.name).cases])
        )
        peer = job(bench.peer_python, "peer_task", "small_task", str(task), 2 * used, OMP_NUM_THREADS="1")
        yield Row(f"{task.name}, {used:.0f} s", dice, peer)


def augmentation(bench: Bench) -> Iterator[Row]:
    """An augmented 256² image from `from_folder`, against the target of 1,000 a second."""
    inputs.write_labelled(folder := bench.scratch / "labelled", 512, ".bmp")
    yield Row("from_folder", bench.ours("tensorflow", "augmented_image", str(folder)), 1e-3)


def growth(bench: Bench) -> Iterator[Row]:
    """The other calls, each at a usual size and at ten times its pixels, slices or files."""
    usual, larger = (job(sys.executable, "growth", "timings", scale, str(bench.scratch)) for scale in (1, 10))
    yield from (Row(name, time, larger[name]) for name, time in usual.items())


SECTIONS = {
    section.__name__: section
    for section in (
        contours,
        distances,
        compiled,
        predict,
        gates,
        layers,
        commands,
        nuclei,
        slides,
        cluster,
        training,
        augmentation,
        growth,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="the Python of the peers' environment")
    parser.add_argument(
        "--stardist", nargs=3, metavar=("PYTHON", "RUN", "IMAGE"), help="its Python and trained run, and an H&E image"
    )
    parser.add_argument("--tasks", nargs="+", type=Path, default=[], help="small labelled sets, with train and test")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        bench = Bench(arguments.peer_python, Path(scratch), arguments.stardist, arguments.tasks)
        for name in arguments.only:
            print(f"\n## {name}\n\n{SECTIONS[name].__doc__}\n")
            print(f"| Work | {COLUMNS.get(name, 'kzoo, ms | Peer, ms | Speed-up')} |\n|---|---|---|---|")
            for work, ours, peer in SECTIONS[name](bench):
                times = f"{1e3 * ours:.4g} | {1e3 * peer:.4g} | {peer / ours:.2f}x"
                scores = f"{ours:.3f} | {peer:.3f} | {ours - peer:+.3f}"
                print(f"| {work} | {scores if name == 'training' else times} |", flush=True)


if __name__ == "__main__":
    main()
