import numpy as np
import pytest

from kzoo import ImageSpec, InputError
from kzoo.data import find_pairs
from tests.helpers import save

PIXELS = np.zeros((4, 4), np.uint8)


def folder_of(root, *names):
    for name in names:
        save(root / name, PIXELS)
    return root


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.jpg", "{}_mask.png"),
        ("{}.BMP", "{}-d.bmp"),
        ("p/{}.tif", "p/{}_lesion.tif"),
        ("images/{}.jpg", "masks/{}.png"),
        ("Images/p/{}.jpg", "Masks/p/{}_Segmentation.png"),
        ("p/images/{}.jpg", "p/masks/{}_mask.png"),
        ("images/{}_lesion.jpg", "masks/{}_lesion.png"),
        ("IMD{0}/IMD{0}_Dermoscopic_Image/IMD{0}.bmp", "IMD{0}/IMD{0}_lesion/IMD{0}_lesion.bmp"),
    ],
)
def test_usual_layouts_pair_by_name(image, mask, tmp_path):
    folder_of(tmp_path, *(pattern.format(number) for pattern in (image, mask) for number in (1, 10, 2)))
    found = [(pair.image.files[0], pair.mask.files[0]) for pair in find_pairs(tmp_path)]
    assert found == [(tmp_path / image.format(n), tmp_path / mask.format(n)) for n in (1, 2, 10)]


def test_all_missing_and_ambiguous_partners_are_listed(tmp_path):
    folder_of(tmp_path, "1.jpg", "1_mask.png", "10.jpg", "2_mask.png", "3.jpg", "3.png", "3_mask.png")
    with pytest.raises(InputError) as error:
        find_pairs(tmp_path)
    assert all(name in str(error.value) for name in ("10.jpg", "2_mask.png", "3.jpg", "3.png"))
    assert "1.jpg" not in str(error.value)


def test_a_size_mismatch_names_both_files(tmp_path):
    save(folder_of(tmp_path, "a.png") / "a_mask.png", np.zeros((4, 6), np.uint8))
    with pytest.raises(InputError, match=r"a_mask\.png and .*a\.png differ in size: 6x4 against 4x4"):
        find_pairs(tmp_path)[0].read(ImageSpec())


@pytest.mark.parametrize("pattern", ["{0}/{0}_{1}.png", "{0}/{1}.png", "{0}_{1}.png"])
def test_channel_files_join_into_one_case(pattern, tmp_path):
    folder_of(tmp_path, *(pattern.format(case, part) for case in "ab" for part in ("t1", "t1ce", "flair", "t2", "seg")))
    pairs = find_pairs(tmp_path, {"red": "t1", "green": "flair", "blue": "t1ce"})
    assert [pair.image.parts["blue"].files[0] for pair in pairs] == [tmp_path / pattern.format(c, "t1ce") for c in "ab"]
    assert [pair.mask.files[0] for pair in pairs] == [tmp_path / pattern.format(c, "seg") for c in "ab"]
