import csv
import shutil

import nibabel
import numpy as np
import pytest
import tifffile
from playwright.sync_api import sync_playwright

import kzoo
from kzoo.report.page import Case, Heading, write_report
from kzoo.report.views import picture_view, slice_views
from tests.helpers import disc, picture, save
from tests.instances.support import crowd

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
HOSTILE = "<img src=x onerror=alert(1)><!--<script>"


@pytest.fixture
def show():
    """Opens a page, and fails the test on any error, dialog or request for another file."""
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: ".html" in request.url or faults.append(request.url))
        yield lambda path: page.goto(path.as_uri()) and page
    assert not faults


def names(page):
    return page.locator("#cases tbody td:first-child").all_text_contents()


def box_of(page, selector):
    return page.eval_on_selector(selector, "path => (b => [b.x, b.y, b.width])(path.getBBox())")


def test_a_run_shows_its_facts_its_failures_and_its_doubtful_cases_first(show, bright_preset, tmp_path):
    save(tmp_path / "in" / "a.png", picture(disc()))
    save(tmp_path / "in" / f"{HOSTILE}.png", picture(disc()) // 6 + 95)
    tifffile.imwrite(tmp_path / "in" / "stack.tif", picture(disc((9, 64, 64), [2, 30, 30], 3)))
    for name in ("broken.png", "notes.doc"):
        (tmp_path / "in" / name).write_text("no image")
    kzoo.segment_files([tmp_path / "in"], bright_preset, tmp_path / "out", min_area=2)
    page = show(tmp_path / "out" / "report.html")
    assert all(fact in page.text_content("#facts") for fact in ("bright", "--min-area 2", kzoo.__version__))
    failed, passed_over = page.locator(".apart").all_text_contents()
    assert "broken.png: cannot be read" in failed and "notes.doc: in an unknown format" in passed_over
    assert names(page)[0] == page.text_content("#case") == HOSTILE
    page.click("#cases th:first-child")
    page.click("#cases th:first-child")
    assert names(page) == ["stack", "a", HOSTILE]
    assert page.text_content("#slice-name") == "3 of 9: slice 2" and page.locator("#strip rect").count() == 5
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert page.locator("#prediction path").count() == 0
    page.hover("#picture")
    page.mouse.wheel(0, -100)
    page.wait_for_selector("#prediction path", state="attached")
    page.keyboard.press("ArrowDown")
    assert box_of(page, "#prediction path") == pytest.approx([4 * 22, 4 * 12, 4 * 28], abs=4) and page.is_hidden(
        "#slider"
    )
    page.click("#zoom-in")
    assert page.get_attribute("#picture", "viewBox") == "48 48 160 160"
    page.fill("#filter", "stack.tif")
    assert names(page) == ["stack"]


def test_an_evaluation_opens_the_worst_case_at_its_largest_error(show, bright_preset, tmp_path):
    seen, unseen = disc((9, 40, 40), [2, 20, 20], 2), disc((9, 40, 40), [7, 10, 30], 1.5)
    for name, truth in (("good", seen), ("missed", seen | unseen)):
        for ending, voxels in (("", np.int16(picture(seen))), ("_mask", np.uint8(truth))):
            nibabel.save(nibabel.Nifti1Image(voxels.T, np.diag([1, 1, 3, 1])), tmp_path / f"{name}{ending}.nii")
    kzoo.evaluate(tmp_path, bright_preset).save(tmp_path / "out")
    page = show(tmp_path / "out" / "report.html")
    assert names(page) == ["missed", "good"] and "95% interval" in page.text_content("#summary")
    assert page.text_content("#slice-name") == "8 of 9: slice 7" and not page.get_attribute("#extra", "d")
    # Stored towards the patient's right and front, so both axes are turned round.
    assert box_of(page, "#missed") == pytest.approx([4 * 8, 4 * 28, 4 * 3], abs=2)
    assert [page.text_content(f"#{side}-side") for side in ("left", "right")] == ["R", "L"]


def test_classes_channels_and_gates_are_named(show, tmp_path, rng):
    spec = kzoo.ImageSpec(size=32, channels=["t1", "flair", "t2"], classes=["rim", "core"])
    model = kzoo.models.AttentionUNet(widths=(4, 4, 4), num_classes=3, spec=spec)
    model.get_layer("head").bias.assign(np.float32([0, 9, 0]))
    save(tmp_path / "data" / "a.png", rng.integers(0, 255, (64, 64, 3), np.uint8))
    save(tmp_path / "data" / "a_mask.png", np.uint8(disc()) + disc(radius=6))
    kzoo.evaluate(tmp_path / "data", model).save(tmp_path / "out")
    page = show(tmp_path / "out" / "report.html")
    assert page.text_content("#classes") == "rimcore" and page.locator("#truth path").count() == 2
    assert page.input_value("#channel") == "flair" and page.is_hidden("#about-gates")
    page.select_option("#gate", "gate0, the finest")
    assert page.get_attribute("#attention", "viewBox") == "1 0 1 1" and page.is_visible("#about-gates")


def test_a_click_on_an_object_shows_its_row(show, tmp_path):
    save(tmp_path / "in" / "a_mask.png", labels := np.uint8(crowd(200, 24, 40)))
    save(tmp_path / "in" / "a.png", picture(labels > 0))
    page = show(kzoo.measure(tmp_path / "in", tmp_path / "out", spacing=0.0005, unit="mm").report)
    path = page.locator("#prediction path").nth(7)
    left, top, width, height = path.evaluate("path => (b => [b.x, b.y, b.width, b.height])(path.getBBox())")
    number = labels[int((top + height / 2) / 4), int((left + width / 2) / 4)]
    path.click()
    row = dict(zip(*(page.locator(f"#object {cell}").all_text_contents() for cell in ("th", "td")), strict=True))
    assert row["Object"] == str(number) and float(row["Area, µm²"]) == pytest.approx(
        (labels == number).sum() / 4, abs=1
    )


@pytest.fixture
def many(bright, tmp_path):
    cases = [Case(f"=</script>{index}", {"confidence": 1 - index / 5000}) for index in range(5000)]
    write_report(
        tmp_path / "report.html", Heading("Many"), cases, [slice_views(bright.segment(picture(disc())))] * 5000
    )
    return tmp_path / "report.html"


def test_thousands_of_cases_can_be_paged_marked_exported_and_linked(show, many):
    page = show(many)
    page.click("#next")
    assert len(names(page)) == 100 and names(page)[0] == "=</script>4899"
    page.dblclick("#cases tbody tr:nth-child(3) td:first-child", position={"x": 35, "y": 8})
    assert page.evaluate("getSelection().toString()")
    page.select_option("#mark", "bad")
    page.fill("#note", 'two "spots", one missed')
    page.click("#link")
    page.reload()
    assert (page.text_content("#case"), page.input_value("#mark")) == ("=</script>4897", "bad")
    with page.expect_download() as download:
        page.click("#export")
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert rows == [["case", "mark", "note"], ["'=</script>4897", "bad", 'two "spots", one missed']]

    page.set_viewport_size({"width": 683, "height": 768})
    table, viewer = (page.locator(part).bounding_box() for part in ("#cases", "#viewer"))
    assert table["y"] + table["height"] <= viewer["y"] + 1 and viewer["x"] + viewer["width"] <= 683


def test_units_suit_the_size_and_decimals_line_up(show, tmp_path):
    sizes = ((0.00005234, 0.0123456), (0.0004, 0.03))
    cases = [
        Case(str(round(width, 2)), {"unit": "mm", "area": area, "feret_max": width, "objects": 1})
        for area, width in sizes
    ]
    write_report(
        tmp_path / "report.html", Heading("Small"), cases, [[picture_view(picture(disc())[..., None], "")]] * 2
    )
    page = show(tmp_path / "report.html")
    assert page.locator("#cases th").all_text_contents() == ["Case", "Area, µm²", "Longest, µm", "Objects", "Mark"]
    assert page.locator("#cases td:nth-child(3)").all_text_contents() == ["12.3", "30.0"]
