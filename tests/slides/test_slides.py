"""Slides against untiled runs of the same pixels, with tiles made small so that there are many seams."""

import json
import subprocess
import time

import numpy as np
import pytest
import shapely
import tifffile
import zarr
from ome_zarr_models.v04.image import Image
from scipy import ndimage
from shapely.geometry import shape

import kzoo
from kzoo.instances.matching import Overlaps
from kzoo.slides import run, setup, slide
from tests.helpers import python_command, save
from tests.instances.support import same_objects
from tests.slides.support import nuclei, outputs_of, write_pyramid

FIELD = nuclei((900, 1300), 420)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(setup, "TILE_SIDE", 256)
    monkeypatch.setattr(slide, "_LEAST_PIXELS", 1000)


@pytest.fixture(scope="module")
def whole():
    return kzoo.load_engine("unet_nuclei").segment(FIELD, spacing=0.0005)


@pytest.fixture
def path(tmp_path):
    return write_pyramid(tmp_path / "=a.ome.tif", FIELD)


def test_objects_outlines_and_rows_equal_an_untiled_runs(whole, path, tmp_path):
    out = tmp_path / "out"
    assert kzoo.segment_files([path], "unet_nuclei", out).segmented == 1
    labels, features, rows = outputs_of(out, "=a")
    assert whole.instances.max() > 300 and same_objects(labels, whole.instances)
    assert [feature["properties"]["object"] for feature in features] == list(range(1, labels.max() + 1))
    np.testing.assert_array_equal(kzoo.read_outlines(out / "=a.geojson", FIELD).instances, labels)
    theirs = {row["object"]: row for row in whole.measure()}
    for row in rows:
        expected = theirs[whole.instances[labels == int(row["object"])][0]]
        assert (row["unit"], row["touches_border"]) == ("µm", str(expected["touches_border"]))
        for name in ("area", "centroid_x", "y_max", "feret_max", "axis_minor", "score", "intensity_sum_0"):
            assert float(row[name]) == pytest.approx(expected[name], rel=1e-3), name
    assert len(rows) == len(theirs) and not list(out.glob(".kzoo-segment/tiles-*/"))

    group = zarr.open_group(out / "=a_labels.ome.zarr", mode="r")
    assert Image.from_zarr(group).attributes.multiscales[0].datasets[1].coordinateTransformations[0].scale == [1, 1]
    np.testing.assert_array_equal(group["1"], labels[::2, ::2])
    assert kzoo.segment_files([path], "unet_nuclei", out).skipped == 1


def test_large_objects_are_read_from_a_smaller_level_and_outlined_at_full_size(whole, tmp_path):
    path = write_pyramid(tmp_path / "a.ome.tif", FIELD.repeat(2, 0).repeat(2, 1), microns=0.25, shrinks=(2, 8))
    kzoo.segment_files([path], "unet_nuclei", tmp_path / "out", diameter=56)
    labels, features, rows = outputs_of(tmp_path / "out", "a")
    assert same_objects(labels, whole.instances)
    assert sum(shape(one["geometry"]).area for one in features) == pytest.approx(4 * whole.mask.sum(), rel=0.01)
    assert sum(float(row["area"]) for row in rows) == pytest.approx(whole.mask.sum() / 4, rel=0.01)


def test_small_objects_are_enlarged_on_the_same_grid(tmp_path):
    field = nuclei((500, 700), 300, diameter=13)
    kzoo.segment_files([write_pyramid(tmp_path / "a.ome.tif", field)], "unet_nuclei", tmp_path / "out")
    untiled = kzoo.load_engine("unet_nuclei").segment(field).instances
    assert Overlaps.of(untiled, outputs_of(tmp_path / "out", "a")[0]).matches().average_precision > 0.99


@pytest.mark.parametrize("seed", range(2))
def test_regions_are_joined_across_seams_with_their_holes(seed, bright, bright_preset, tmp_path, monkeypatch):
    monkeypatch.setattr(setup, "TILE_SIDE", 96)
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(330, 420)), 5)
    field = np.uint8((135 + 60 * noise / noise.std()).clip(0, 255))
    field[60:290, 100:340] = np.maximum(field[60:290, 100:340], 200 * seed)  # whole tiles inside one region
    kzoo.segment_files([write_pyramid(tmp_path / "a.ome.tif", field)], bright_preset, tmp_path / "out", tiled=True)
    labels, features, rows = outputs_of(tmp_path / "out", "a")
    untiled = bright.segment(field, tiled=True, spacing=0.0005)
    assert same_objects(labels, untiled.instances) and all(shape(one["geometry"]).is_valid for one in features)
    for name in ("area", "perimeter", "holes", "pixels", "intensity_mean_0", "intensity_min_0"):
        expected = sorted(row[name] for row in untiled.measure())
        assert sorted(float(row[name]) for row in rows) == pytest.approx(expected, rel=1e-3), name
    assert [int(row["pixels"]) for row in rows] == np.bincount(labels.ravel())[1:].tolist()


def test_a_region_limits_the_work(whole, path, tmp_path):
    ring = shapely.box(100, 100, 500, 420).difference(shapely.box(200, 200, 300, 300))
    feature = {"type": "Feature", "geometry": json.loads(shapely.to_geojson(ring)), "properties": {}}
    (region := tmp_path / "part.geojson").write_text(json.dumps([feature]))
    kzoo.segment_files([path], "unet_nuclei", tmp_path / "out", region=region, diameter=24)
    labels = outputs_of(tmp_path / "out", "=a")[0]
    boxes = ndimage.find_objects(whole.instances)
    inside = [ring.intersects(shapely.Point((x.start + x.stop) / 2, (y.start + y.stop) / 2)) for y, x in boxes]
    assert sum(inside) > 20 and same_objects(labels, whole.instances * np.append(0, inside)[whole.instances])
    with pytest.raises(kzoo.InputError, match="--region is for slides"):
        kzoo.segment_files([save(tmp_path / "b.png", FIELD)], "unet_nuclei", tmp_path / "other", region=region)


def test_a_damaged_tile_is_named_and_the_rest_are_done(whole, path, tmp_path):
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[2 * 11 + 3]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(64))
    for _ in range(2):  # it does not pass for finished
        (message,) = kzoo.segment_files([path], "unet_nuclei", tmp_path / "out").failed
        assert "=a.ome.tif: the tiles at (x=384, y=256) are damaged" in message
    labels, far = outputs_of(tmp_path / "out", "=a")[0], np.s_[580:]
    assert not labels[262:378, 390:506].any() and same_objects(labels[far], whole.instances[far])


def test_a_stopped_run_resumes_and_an_edited_label_image_is_kept(whole, path, tmp_path, monkeypatch):
    done, segment_tile, out = [], run.segment_tile, tmp_path / "out"

    def stop_after_three(*arguments):
        if len(done) >= 3:
            raise KeyboardInterrupt
        done.append(segment_tile(*arguments))

    monkeypatch.setattr(run, "segment_tile", stop_after_three)
    with pytest.raises(KeyboardInterrupt):
        kzoo.segment_files([path], "unet_nuclei", out)
    kept = sorted(out.glob(".kzoo-segment/tiles-*/*/*.npz"))
    kept[0].write_bytes(kept[0].read_bytes()[:100])
    redone = []
    monkeypatch.setattr(run, "segment_tile", lambda own, tile: redone.append(tile.name) or segment_tile(own, tile))
    kzoo.segment_files([path], "unet_nuclei", out)
    assert {part.name for part in kept} & set(redone) == {kept[0].name}
    assert same_objects(outputs_of(out, "=a")[0], whole.instances)

    zarr.open_array(out / "=a_labels.ome.zarr" / "0", mode="r+")[:5, :5] = 7
    (edited,) = kzoo.segment_files([path], "unet_nuclei", out, min_area=300).kept
    assert edited.new.name == "=a_labels.new.ome.zarr" and outputs_of(out, "=a")[0][0, 0] == 7
    assert len(list(out.glob(".kzoo-segment/*.rows"))) == 1


def test_empty_glass_is_not_read_at_full_size_and_gives_no_objects(tmp_path, monkeypatch):
    glass = np.uint8(np.random.default_rng(0).normal(240, 1.5, (1000, 1000, 3)))
    monkeypatch.setattr("kzoo.inference.Network.segment_scan", None)
    kzoo.segment_files([write_pyramid(tmp_path / "a.ome.tif", glass)], "unet_nuclei", tmp_path / "out")
    labels, features, rows = outputs_of(tmp_path / "out", "a")
    assert (labels.any(), features, [row["object"] for row in rows]) == (False, [], ["0"])


def test_a_slide_past_the_limit_is_refused(path, tmp_path, monkeypatch):
    monkeypatch.setattr(slide, "MAX_SLIDE_PIXELS", 10**6)
    assert "past the limit of 1,000,000" in kzoo.segment_files([path], "unet_nuclei", tmp_path / "out").failed[0]


def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(whole, path, tmp_path, monkeypatch):
    from distributed import Client

    for number in range(4):
        save(tmp_path / "in" / f"{number}.png", FIELD[:300, 200 * number :][:, :300])
    path = path.rename(tmp_path / "in" / path.name)
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere
    about, dask = tmp_path / "scheduler.json", ("-m", "dask")
    common = ("--scheduler-file", about, "--host", "127.0.0.1", "--no-dashboard")
    commands = [(*dask, "scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0", *common)]
    commands += [(*dask, "worker", "--nthreads", 1, "--no-nanny", *common)] * 2
    processes = [
        subprocess.Popen(**python_command(*command), cwd="/", stderr=subprocess.DEVNULL) for command in commands
    ]

    def kill_one_among_the_tiles(done, total):
        if total > 4 and done == 3:
            processes[1].kill()

    try:
        with Client(scheduler_file=str(about), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            summary = kzoo.segment_files(["in"], "unet_nuclei", "far", client=client, progress=kill_one_among_the_tiles)
            time.sleep(0.2)
            assert len(client.nthreads()) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert (summary.segmented, summary.failed) == (5, [])
    kzoo.segment_files(["in"], "unet_nuclei", "near")
    for name in ("=a.geojson", "3.geojson", "measurements.csv"):
        assert (tmp_path / "far" / name).read_bytes() == (tmp_path / "near" / name).read_bytes()
    assert same_objects(outputs_of(tmp_path / "far", "=a")[0], whole.instances)
