import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from kzoo import InputError
from kzoo.io import read_mask, read_scan
from tests.helpers import disc, save

MASK = disc((40, 56), radius=11)


def test_masks_use_palette_indices_and_pictures_its_colours(tmp_path):
    image = Image.fromarray(np.uint8([[0, 1], [2, 1]]))
    image.putpalette([0, 0, 0, 9, 0, 0, 0, 7, 0])
    image.save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png").pixels.ravel().tolist() == [0, 1, 2, 1]
    assert read_scan(tmp_path / "a.png").pixels[0, 0, 1].tolist() == [9, 0, 0]


MASK_FORMS = {
    "ones.png": lambda path: save(path, np.uint8(MASK)),
    "bilevel.png": lambda path: Image.fromarray(MASK).save(path),
    "bilevel.tif": lambda path: tifffile.imwrite(path, MASK),
    "float.tif": lambda path: tifffile.imwrite(path, np.float32(MASK)),
    "white.jpg": lambda path: save(path, MASK),
    "red.jpg": lambda path: save(path, MASK[..., None] * np.uint8([255, 0, 0]), subsampling=0),
    "lossy.webp": lambda path: save(path, MASK),
    "anti-aliased.png": lambda path: save(path, cv2.GaussianBlur(MASK * np.uint8(255), (3, 3), 0.6)),
    "black-on-clear.png": lambda path: save(path, MASK[..., None] * np.uint8([0, 0, 0, 255])),
    "red-on-clear-white.png": lambda path: save(
        path, np.uint8(np.where(MASK[..., None], (255, 0, 0, 128), (255, 255, 255, 0)))
    ),
}


@pytest.mark.parametrize("name", MASK_FORMS)
def test_every_form_of_a_mask_is_one_label(name, tmp_path):
    MASK_FORMS[name](tmp_path / name)
    labels = read_mask(tmp_path / name).pixels[0, ..., 0]
    assert len(np.unique(labels)) == 2 and ((labels > 0) != MASK).sum() <= 1


@pytest.mark.parametrize("colours", [[0, 128, 255], [0, 1, 2], [(0, 0, 0), (255, 0, 0), (0, 255, 0)]])
def test_lossy_masks_of_several_classes_are_refused(colours, tmp_path):
    with pytest.raises(InputError, match="lossy"):
        read_mask(save(tmp_path / "a.jpg", np.uint8(colours)[np.repeat([[0, 1, 2]] * 16, 16, 1)], quality=95))
