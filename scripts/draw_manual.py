"""Takes the manual's screenshots, of a drawing and of scikit-image's colon, which has no known copyright.

xvfb-run -a -s "-screen 0 1400x900x24" python scripts/draw_manual.py
"""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import nibabel
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from qtpy.QtWidgets import QApplication
from scipy.ndimage import gaussian_filter
from skimage.data import immunohistochemistry

import kzoo

DOCS = Path(__file__).parents[1] / "docs"


def drawn_head() -> nibabel.Nifti1Image:
    """A FLAIR scan without the skull: folded tissue, dark ventricles and a bright lesion."""
    rng, (x, y, z) = np.random.default_rng(0), np.mgrid[-120:120, -120:120, -60:60:4]

    def noise(grain: float) -> np.ndarray:
        field = gaussian_filter(rng.normal(size=x.shape), (grain, grain, grain / 4))
        return field / field.std()

    brain = np.sqrt((x / 68) ** 2 + (y / 86) ** 2 + (z / 64) ** 2)
    folds = np.abs(noise(4)) + 3 * (0.85 - brain).clip(0)
    values = 300 + 60 * (folds < 0.7) - 240 * ((folds < 0.15) | (np.abs(x) < 1))
    values = np.where(((np.abs(x) - 7 - y**2 / 130) / 5) ** 2 + (y / 30) ** 2 + (z / 16) ** 2 < 1, 70, values)
    lesion = np.sqrt((x - 36) ** 2 + (y - 24) ** 2 + z**2) + 3 * noise(6) < 21
    values = gaussian_filter(np.where(lesion, 560 + 35 * noise(3), values), (1.1, 1.1, 0)) + 9 * noise(0.6)
    image = nibabel.Nifti1Image(np.float32(values * (brain < 1)), np.diag([1, 1, 4, 1]))
    image.header.set_xyzt_units("mm")
    return image


def draw_report(path: Path, preset: str, name: str) -> None:
    report = kzoo.segment_files([path], preset, path.with_name(name)).report
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.goto(report.as_uri())
        # The top of the page names this machine's folders.
        page.locator("main").screenshot(path=DOCS / f"{name}.jpg", quality=75)


def draw_napari() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1200, 720)
    _, panel = viewer.window.add_plugin_dock_widget("kzoo", "Outline, correct and train")
    viewer.add_image(immunohistochemistry()[256:, 256:], name="colon")
    panel.folder.value = "/data/examples"
    panel.outline.native.click()
    while not panel.outline.enabled:
        QApplication.processEvents()
        time.sleep(0.05)
    shot = viewer.screenshot(canvas_only=False, flash=False)
    Image.fromarray(shot[..., :3]).save(DOCS / "napari.jpg", quality=80)
    viewer.close()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        Image.fromarray(immunohistochemistry()).save(colon := Path(scratch, "colon.png"))
        nibabel.save(drawn_head(), head := Path(scratch, "patient.nii.gz"))
        draw_report(colon, "unet_nuclei", "report-nuclei")
        draw_report(head, "cv_attention_unet_lgg", "report-tumour")
    draw_napari()
