import nibabel
import numpy as np
import pytest
from scipy import ndimage

from kzoo.data import find_pairs
from kzoo.io.sources import find_sources, search
from tests.helpers import disc, labelled_folder, picture, save


def names(sources):
    return sorted(str(source.name) for source in sources)


def test_every_file_is_an_input_or_has_a_reason(tmp_path):
    for name in ("a_t1.png", "a_t2.png", "a_masks.png", ".b_t1.png", ".cache/c_t1.png", "out/d_t1.png"):
        save(tmp_path / name, disc())
    (tmp_path / "out" / ".kzoo").mkdir()
    (tmp_path / "e.vtk").write_text("# vtk DataFile")
    (tmp_path / "f_t1.png").symlink_to("f_t1.png")
    (tmp_path / "loop").symlink_to(".")
    found = search([tmp_path], {"grey": "t1"})
    assert names(found.sources) == ["a"]
    assert {path.name: reason for path, reason in found.passed_over.items()} == {
        "a_t2.png": "with none of the endings in --channels",
        "a_masks.png": f"taken for a mask: its image is {tmp_path / 'a_t1.png'}",
        ".b_t1.png": "hidden",
        ".cache": "hidden",
        "out": "written by kzoo",
        "e.vtk": "in an unknown format",
        "f_t1.png": "linked to itself",
        "loop": "linked to a folder that is already searched",
    }


def test_photographs_are_images_whatever_their_names(tmp_path, rng):
    photo = picture(disc())[..., None] + rng.integers(0, 30, (64, 64, 3), np.uint8)
    for name in ("p1.jpg", "p1_lesion.jpg", "GT/x.png"):
        save(tmp_path / name, photo)
    for name in ("well.tif", "well-d.tif"):
        save(tmp_path / name, rng.poisson(100, (64, 64)).astype(np.uint16))
    assert names(search([tmp_path]).sources) == ["GT/x", "p1", "p1_lesion", "well", "well-d"]
    assert names(find_sources([tmp_path])) == ["p1", "well"]


@pytest.mark.parametrize(
    ("suffix", "mask"),
    [
        (".jpg", disc()),
        (".bmp", ndimage.gaussian_filter(disc() * np.uint8(255), 1)),
        (".tif", np.arange(64, dtype=np.uint16).reshape(8, 8).repeat(8, 0).repeat(8, 1)),
    ],
    ids=["lossy", "soft", "numbered"],
)
def test_masks_are_left_out_unless_named_or_asked_for(suffix, mask, tmp_path):
    files = [save(tmp_path / "a.png", picture(disc())), save(tmp_path / f"a_mask{suffix}", mask)]
    assert names(search([tmp_path]).sources) == names(find_sources(files)) == ["a"]
    assert names(search(files).sources) == names(search([tmp_path], masks="none").sources) == ["a", "a_mask"]


def test_labels_are_left_out_beside_sequences_of_other_names(tmp_path, rng):
    scan, labels = rng.integers(0, 900, (16, 16, 5), np.int16), np.int16(disc((16, 16, 5), radius=4))
    for name, voxels in {
        "a_flair": scan,
        "a_seg": labels,
        "seg": labels,
        "t1": scan,
        "b_healthy": scan,
        "b_lesion": scan,
    }.items():
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / f"{name}.nii.gz")
    assert names(search([tmp_path]).sources) == ["a_flair", "b_healthy", "b_lesion", "t1"]


def test_pairing_names_what_it_passes_over(tmp_path, caplog):
    (labelled_folder(tmp_path, "a") / "b.vtk").write_text("# vtk DataFile")
    assert len(find_pairs(tmp_path)) == 1 and "b.vtk" in caplog.text
