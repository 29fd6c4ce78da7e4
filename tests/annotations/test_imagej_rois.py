"""ROIs that the real ImageJ draws, saves and fills. Skipped without Debian's `imagej` and `xvfb`."""

import subprocess

import pytest
import tifffile

import kzoo
from kzoo.annotations.drawing import classes_from_titles
from kzoo.data import find_pairs
from kzoo.data.object_masks import holds_objects
from tests.helpers import dice
from tests.writing.test_imagej import JAR
from tests.writing.test_imagej import pytestmark as needs_imagej

# How each is drawn, and the least Dice with ImageJ's own mask.
ROIS = {
    "rectangle": ("makeRectangle(5, 7, 30, 21)", 1),
    "oval": ("makeOval(-4, 9, 41, 26)", 1),
    "dot": ("makeOval(4, 9, 5, 4)", 1),
    "polygon": ("makePolygon(5, 5, 45, 5, 25, 25, 50, 50, 10, 40, 20, 30, 3, 13)", 1),
    "freehand": ("makeSelection('freehand', newArray(3.2, 50.7, 41.1, 9.9), newArray(4.4, 11.3, 52.6, 33.8))", 1),
    "composite": ("makeOval(5, 5, 50, 40); setKeyDown('alt'); makeRectangle(20, 15, 11, 9); setKeyDown('none')", 1),
    "ellipse": ("makeEllipse(8, 10, 52, 47, 0.5)", 1),
    "turned": ("makeRotatedRectangle(10, 12, 48, 40, 14)", 1),
    "rounded": ("makeRectangle(5, 7, 40, 31, 20)", 0.99),
    "curved": ("makeRectangle(5, 7, 40, 31, 20); setKeyDown('alt'); makeOval(9, 9, 9, 9); setKeyDown('none')", 0.99),
    "spline": ("makePolygon(10, 10, 45, 8, 35, 30, 50, 50, 12, 44); run('Fit Spline')", 0.99),
}
SAVE = """
roiManager("add"); roiManager("save", folder + "{0}.zip"); roiManager("reset");
run("Create Mask"); saveAs("Tiff", folder + "{0}.tif"); close("*");
"""
STACK = """
newImage("stack", "8-bit black", 64, 60, 4);
setSlice(3); makeRectangle(1, 2, 5, 4); roiManager("add");
setSlice(2); makeLine(1, 2, 30, 40); roiManager("add");
roiManager("save", folder + "stack.zip"); saveAs("Tiff", folder + "stack.tif");
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rois")
    steps = (f'newImage("a", "8-bit", 64, 60, 1); {draw};{SAVE.format(name)}' for name, (draw, _) in ROIS.items())
    (folder / "draw.ijm").write_text('folder = getArgument() + "/";\n' + "".join(steps) + STACK)
    command = ["xvfb-run", "-a", "java", f"-Duser.home={folder}", "-jar", JAR, "-batch", folder / "draw.ijm", folder]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return folder


@needs_imagej
@pytest.mark.parametrize("name", ROIS)
def test_a_roi_covers_the_pixels_that_imagej_fills(name, folder):
    theirs = tifffile.imread(folder / f"{name}.tif")
    assert dice(kzoo.read_outlines(folder / f"{name}.zip", theirs).mask, theirs) >= ROIS[name][1]


@needs_imagej
def test_a_roi_lies_on_its_slice_and_a_line_is_passed_over(folder, caplog):
    mask = kzoo.read_outlines(folder / "stack.zip", folder / "stack.tif").mask
    assert mask.sum((1, 2)).tolist() == [0, 0, 20, 0] and "1 points, lines or text" in caplog.text


def test_a_real_roi_set_holds_cells(shared_data):
    (pair,) = find_pairs(shared_data / "files" / "fiji")
    assert holds_objects([pair], None)
    assert kzoo.read_outlines(pair.mask.files[0], pair.image).objects.count == 115


def test_titles_name_classes_without_their_serial_numbers():
    assert classes_from_titles(["cell 1", "Cell-2", "0045-0279", "zone1", "zone2", None]) == [
        *("cell", "Cell", None, "zone1", "zone2", None)
    ]
    assert set(classes_from_titles([f"cell{number}" for number in range(9)])) == {"cell"}
