"""Opens images, ROIs and masks in the real ImageJ. Skipped without Debian's `imagej` and `xvfb`."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from kzoo.io import read_scan
from kzoo.objects import Objects
from kzoo.writing import save_objects
from tests.helpers import disc, picture, save, write_dicom

JAR = Path("/usr/share/java/ij.jar")
pytestmark = pytest.mark.skipif(
    not (JAR.exists() and shutil.which("java") and shutil.which("xvfb-run")), reason="ImageJ is not installed"
)

# No two slices' objects overlap, so a ROI on the wrong slice lies on the background. The last object has a hole.
MASKS = np.stack([disc((40, 72), (9 + 4 * index, 8 + 13 * index), 5) for index in range(5)])
MASKS[-1, 25, 60] = False
STACK = picture(MASKS)
CHANNELS = np.stack([STACK] * 2, 1)

MACRO = """
folder = getArgument() + "/";
names = split(File.openAsString(folder + "names"), "\\n");
for (n = 0; n < names.length; n++) {
    path = folder + names[n];
    if (File.isDirectory(path)) File.openSequence(path); else open(path);
    roiManager("reset");
    roiManager("open", path + ".zip");
    for (i = 0; i < roiManager("count"); i++) {
        roiManager("select", i);
        getRawStatistics(count, mean, darkest);
        print(names[n] + "|roi|" + RoiManager.getName(i) + "|" + count + "|" + darkest);
    }
    roiManager("select", 0);
    open(path + ".mask.tif");
    run("Restore Selection");
    getRawStatistics(count, mean, darkest);
    getVoxelSize(x, y, z, unit);
    Stack.getDimensions(width, height, channels, slices, frames);
    print(names[n] + "|mask|" + x + "|" + y + "|" + z + "|" + slices + "|" + frames + "|" + darkest);
    close("*");
}
"""


def write_descending_series(folder):
    for path in write_dicom(folder, STACK).iterdir():
        dataset = pydicom.dcmread(path)
        dataset.InstanceNumber = 100 - round(dataset.ImagePositionPatient[2])
        dataset.save_as(path)


def imagej_tiff(pixels, axes, **metadata):
    return lambda path: tifffile.imwrite(
        path, pixels, imagej=True, resolution=(2, 4), metadata={"axes": axes, "unit": "um", **metadata}
    )


def turned(orientation, **options):
    tags = Image.Exif()
    tags[274] = orientation
    return lambda path: save(path, STACK[1], exif=tags, **options)


IMAGES = {
    "volume.tif": imagej_tiff(STACK, "ZYX", spacing=3),
    "movie.tif": imagej_tiff(STACK, "TYX"),
    "volume-of-channels.tif": imagej_tiff(CHANNELS, "ZCYX"),
    "movie-of-channels.tif": imagej_tiff(CHANNELS, "TCYX"),
    "pages.tif": lambda path: tifffile.imwrite(path, STACK),
    "pages-of-channels.tif": lambda path: tifffile.imwrite(path, CHANNELS, metadata={"axes": "ZCYX"}),
    "channel-by-channel.tif": lambda path: tifffile.imwrite(path, np.stack([STACK] * 2), metadata={"axes": "CZYX"}),
    "movie.ome.tif": lambda path: tifffile.imwrite(path, STACK, metadata={"axes": "TYX"}),
    "descending": write_descending_series,
    "turned.jpg": turned(6, quality=100),
    "turned.png": turned(8),
    **{f"turned-{orientation}.tif": turned(orientation) for orientation in range(1, 9)},
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What ImageJ printed for each image: a row for each ROI, and one for the mask."""
    folder = tmp_path_factory.mktemp("imagej")
    for name, write in IMAGES.items():
        write(folder / name)
        scan = read_scan(folder / name)
        objects = Objects.from_mask(np.uint8(scan.pixels[..., 0] > 125), ["nucleus"])
        for ending in (".zip", ".mask.tif"):
            save_objects(folder / f"{name}{ending}", objects, scan)
    (folder / "names").write_text("\n".join(IMAGES))
    (folder / "check.ijm").write_text(MACRO)
    java = ["java", f"-Duser.home={folder}", "-cp", JAR, "ij.ImageJ", "-batch", folder / "check.ijm", folder]
    # An error opens a dialog, which nobody closes.
    printed = subprocess.run(["xvfb-run", "-a", "timeout", "120", *java], capture_output=True, text=True, check=True)
    rows = {}
    for name, kind, *values in (line.split("|") for line in printed.stdout.splitlines() if "|" in line):
        rows.setdefault((name, kind), []).append(values)
    return rows


@pytest.mark.parametrize("name", IMAGES)
def test_each_named_roi_selects_exactly_its_object(name, seen):
    labels, counts, darkest = zip(*seen[name, "roi"], strict=True)
    masks = MASKS[1:2] if name.startswith("turned") else MASKS
    assert all(int(value) > 200 for value in darkest)
    assert list(map(int, counts)) == masks.sum((1, 2)).tolist()
    assert all(label.endswith(f"nucleus {number}") for number, label in enumerate(labels, 1))


@pytest.mark.parametrize("name", [name for name in IMAGES if name.startswith("turned")])
def test_a_tiff_mask_lies_over_its_turned_image(name, seen):
    assert seen[name, "mask"][0][-1] == "255"


def test_a_tiff_mask_has_its_images_calibration_and_axes(seen):
    assert seen["volume.tif", "mask"][0][:5] == ["0.5", "0.25", "3", "5", "1"]
    assert seen["movie.tif", "mask"][0][:5] == ["0.5", "0.25", "1", "1", "5"]
