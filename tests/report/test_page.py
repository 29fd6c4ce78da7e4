import shutil

import pytest
import tifffile
from playwright.sync_api import sync_playwright

import kzoo
from kzoo.batch.run import segment_files
from kzoo.report.page import Case, write_report
from kzoo.report.views import slice_views
from tests.helpers import disc, labelled_folder, picture, save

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
        page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))
        yield lambda path: page.goto(path.as_uri()) and page
    assert not faults


def names(page):
    return page.locator("tbody td:first-child").all_text_contents()


def test_doubtful_cases_come_first_names_stay_text_and_volumes_slide(show, bright, bright_preset, tmp_path):
    save(tmp_path / "in" / "a.png", picture(disc()))
    save(tmp_path / "in" / f"{HOSTILE}.png", picture(disc()) // 6 + 95)
    tifffile.imwrite(tmp_path / "in" / "stack.tif", picture(disc((9, 64, 64), [2, 30, 30], 3)))
    segment_files([tmp_path / "in"], bright_preset, tmp_path / "out")
    page = show(tmp_path / "out" / "report.html")
    assert names(page)[0] == page.text_content("#viewer h2") == HOSTILE
    page.click("th:first-child")
    page.click("th:first-child")
    assert names(page) == ["stack", "a", HOSTILE]
    assert page.text_content("#slices span") == "Slice 3 of 9" and page.locator("#prediction path").count() == 1
    page.fill("#slider", "8")
    assert page.locator("#prediction path").count() == 0
    page.keyboard.press("ArrowDown")
    box = page.eval_on_selector("#prediction path", "path => (b => [b.x, b.y, b.width])(path.getBBox())")
    assert box == pytest.approx([4 * 22, 4 * 12, 4 * 28], abs=4) and page.is_hidden("#slider")


def test_an_evaluation_shows_truth_and_attention(show, tmp_path):
    model = kzoo.models.AttentionUNet(widths=(4, 4, 4), spec=kzoo.ImageSpec(size=32))
    kzoo.evaluate(labelled_folder(tmp_path / "data", "ab"), model).save(tmp_path / "out")
    page = show(tmp_path / "out" / "report.html")
    assert page.locator("#truth path").count() == 1 and "95% interval" in page.text_content("pre")
    assert page.eval_on_selector("#attention", "image => image.decode().then(() => image.naturalWidth)") == 2 * 64


def test_thousands_of_cases_draw_one_page_of_rows(show, bright, tmp_path):
    cases = [Case(f"</script>{index}", {"confidence": 1 - index / 5000}) for index in range(5000)]
    write_report(tmp_path / "report.html", "Many", cases, [slice_views(bright.segment(picture(disc())))] * 5000)
    page = show(tmp_path / "report.html")
    page.click("#next")
    assert len(names(page)) == 100 and names(page)[0] == "</script>4899"
    page.fill("#filter", ">1234")
    assert names(page) == ["</script>1234"]


def test_small_numbers_keep_their_digits(show, bright, tmp_path):
    values = {"area": 0.00005234, "feret_max": 0.0123456, "confidence": 0.98765, "volume_ml": 57.26, "objects": 0}
    write_report(tmp_path / "report.html", "Small", [Case("a", values)], [slice_views(bright.segment(disc()))])
    cells = show(tmp_path / "report.html").locator("tbody td").all_text_contents()
    assert cells == ["a", "0.0000523", "0.0123", "0.988", "57.3", "0"]
