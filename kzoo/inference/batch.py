"""Segments many files into a folder: what `kzoo segment` does."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from kzoo import __version__
from kzoo.errors import InputError, KzooError, listing
from kzoo.hub.catalogue import open_preset
from kzoo.inference.engine import EngineName, network_for
from kzoo.inference.ledger import Entry, Ledger, claim_folder
from kzoo.inference.measurements import COLUMNS, unit_of
from kzoo.inference.naming import output_names
from kzoo.inference.network import Network
from kzoo.inference.result import Segmentation, fullest_slice
from kzoo.io import Source, find_sources
from kzoo.io.atomic import AnyPath
from kzoo.io.pictures import write_picture
from kzoo.io.reading import check_channel_names
from kzoo.io.scan import as_spacing
from kzoo.io.sources import natural_order
from kzoo.io.tables import write_csv
from kzoo.messages import log
from kzoo.report.overlay import overlay
from kzoo.report.page import Case, write_report
from kzoo.report.views import slice_views
from kzoo.workers import Progress, overlapped

MEASUREMENTS, REPORT = "measurements.csv", "report.html"
ENDINGS = {
    "mask": "_mask.png",  # a volume's is NIfTI or TIFF
    "overlay": "_overlay.jpg",
    "geojson": ".geojson",
    "imagej": "_rois.zip",
    "coco": "_coco.json",
    "svg": ".svg",
    "csv": "_points.csv",
    "nifti": "_mask.nii.gz",
    "rtstruct": "_rtstruct.dcm",
}


@dataclass
class Summary:
    """How a run went. `failed` holds a message for each input that was not finished."""

    segmented: int = 0
    skipped: int = 0
    failed: list[str] = field(default_factory=list)


def segment_files(
    inputs: Sequence[AnyPath],
    preset: AnyPath,
    out: AnyPath,
    *,
    formats: Sequence[str] = ("geojson",),
    simplify: float = 0,
    shard: tuple[int, int] = (1, 1),
    engine: EngineName = "auto",
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Writes a mask, an overlay and outlines for each input, then one table and one report for the folder.

    Inputs that are finished and unchanged are skipped. One that fails is named, and the rest go on.

    Args:
        inputs: Files and folders.
        preset: A name, a folder or a Hub address.
        out: The folder to write. It mirrors the inputs' structure.
        formats: Which outlines to write, from `ENDINGS`.
        simplify: A tolerance in pixels for fewer points.
        shard: `(i, n)` to do only the i-th of n shares, counted from 1.
        engine: What runs the network.
        progress: Called with the inputs done and their total.
        options: For `Network.segment`.
    """
    out, opened = Path(out), open_preset(preset)
    _check(formats, shard, simplify, options.get("spacing"))
    if options.get("channels"):
        check_channel_names(opened.config.spec, options["channels"])
    sources = find_sources(inputs, options.get("channels"))
    if not sources:
        raise InputError(f"No images in {listing(inputs)}")
    claim_folder(out, [Path(path) for path in inputs], (MEASUREMENTS, REPORT), Ledger.FOLDER)
    log.info("%s: %s", preset, opened.config.spec.summary())
    run = _Run(
        network_for(opened, engine),
        out,
        formats=sorted({"mask", "overlay", *formats}),
        simplify=simplify,
        options=options,
        preset=opened.provenance.name or Path(preset).resolve().name,
        weights=opened.config.model_dump_json(),
        protected=frozenset(file.resolve() for source in sources for file in source.files),
    )
    jobs = list(zip(sources, output_names(sources), strict=True))[shard[0] - 1 :: shard[1]]
    summary = Summary()
    for outcome in overlapped(run.attempt, jobs, lambda job: job[0].files, progress):
        if isinstance(outcome, str):
            log.error("%s", outcome)
            summary.failed.append(outcome)
        summary.segmented += outcome is True
        summary.skipped += outcome is False
    _write_summaries(out, is_shared=shard[1] > 1)
    return summary


def _check(formats: Sequence[str], shard: tuple[int, int], simplify: float, spacing: Any) -> None:
    if unknown := [name for name in formats if name not in ENDINGS]:
        raise InputError(f"Unknown format {listing(unknown)}. Choose from {listing(ENDINGS, 20)}.")
    if not 1 <= shard[0] <= shard[1]:
        raise InputError(f"A shard is I/N with I from 1 to N. Received: {shard[0]}/{shard[1]}")
    if not 0 <= simplify < float("inf"):
        raise InputError(f"`simplify` must be finite and at least 0. Received: {simplify}")
    if spacing is not None:
        as_spacing(spacing)


@dataclass(frozen=True)
class _Run:
    network: Network
    out: Path
    formats: list[str]
    simplify: float
    options: dict[str, Any]
    preset: str
    weights: str
    protected: frozenset[Path]

    def attempt(self, job: tuple[Source, PurePosixPath]) -> bool | str:
        """True if the input was segmented, False if it was already, or else why not."""
        try:
            return self._segment(job[0], str(job[1]))
        except KzooError as error:
            return str(error)
        except (OSError, MemoryError) as error:
            return f"{job[0]}: {getattr(error, 'strerror', None) or 'not enough memory'}"

    def _segment(self, source: Source, name: str) -> bool:
        ledger = Ledger(self.out)
        before, origin, signature = ledger.read(name), str(source.files[0].resolve()), self._signature(source)
        written = before.get("outputs", [])
        if before.get("signature") == signature and all((self.out / file).exists() for file in written):
            return False
        if before and not self._came_from(before, source):
            raise InputError(f"{source}: its outputs would replace those of {before['origin']}. Choose another --out.")
        # From here the old results no longer count, whether or not new ones follow.
        if before:
            ledger.write(name, {"origin": origin, "outputs": written})
        result = self.network.segment(source, **self.options).simplified(self.simplify)
        writers = {name + ending: writer for ending, writer in self._writers(result).items()}
        for file in {*writers, *written}:
            path = self.out / file
            if path.resolve() in self.protected or (file not in written and path.exists()):
                raise InputError(f"{source}: will not replace {path}, which is an input or was not made from it")
        ledger.write(name, {"origin": origin, "outputs": [*written, *writers]})
        for file, writer in writers.items():
            writer(self.out / file)
        for stale in set(written) - set(writers):
            if (self.out / stale).resolve().is_relative_to(self.out.resolve()):
                (self.out / stale).unlink(missing_ok=True)
        ledger.write(
            name,
            {"origin": origin, "outputs": list(writers), "signature": signature} | self._findings(result),
        )
        return True

    @staticmethod
    def _came_from(entry: Entry, source: Source) -> bool:
        """An input that is gone has been moved, or renamed, so its results may be made anew."""
        origin = Path(entry["origin"])
        return not origin.exists() or any(origin.samefile(file) for file in source.files)

    def _signature(self, source: Source) -> str:
        states = [(str(file.resolve()), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in source.files]
        described = [
            __version__,
            states,
            self.weights,
            self.formats,
            self.simplify,
            sorted(self.options.items()),
        ]
        return hashlib.sha256(ascii(described).encode()).hexdigest()

    def _writers(self, result: Segmentation) -> dict[str, Callable[[Path], None]]:
        scan, endings = result.scan, dict(ENDINGS)
        if scan.is_volume or scan.kind == "nifti":
            endings["mask"] = "_mask.tif" if scan.affine is None else endings["nifti"]
        writers = {endings[name]: result.save for name in self.formats}
        return writers | {
            endings["overlay"]: lambda path: write_picture(path, overlay(result, fullest_slice(result.labels)))
        }

    def _findings(self, result: Segmentation) -> Entry:
        rows, confidence = result.measure(), round(result.confidence, 4)
        totals = {"confidence": confidence, "objects": len(rows), "unit": unit_of(result)}
        if result.scan.is_volume:
            totals |= {"volume_ml": result.volume_ml}
        else:
            totals |= {
                "area": sum(row["area"] for row in rows),
                "feret_max": max((row["feret_max"] for row in rows), default=0),
            }
        empty = {"object": 0, "unit": unit_of(result), "area": 0}
        about = {"input": result.scan.name, "preset": self.preset, "confidence": confidence}
        return {
            "rows": [row | about for row in rows or [empty]],
            "totals": totals,
            "views": slice_views(result),
        }


def _write_summaries(out: Path, is_shared: bool) -> None:
    """The table and the report cover all that the folder holds, so the last shard to end completes them."""
    ledger = Ledger(out)
    with ledger.locked() if is_shared else nullcontext():
        totals = {entry["name"]: entry["totals"] for entry in ledger.finished()}
        names = sorted(totals, key=natural_order)
        rows = (row | {"image": name} for name in names for row in ledger.read(name).get("rows", ()))
        write_csv(out / MEASUREMENTS, ("image", *COLUMNS, "confidence", "preset", "input"), rows)
        cases = [Case(name, totals[name]) for name in names]
        write_report(out / REPORT, "Segmentation", cases, (ledger.read(name).get("views", []) for name in names))
