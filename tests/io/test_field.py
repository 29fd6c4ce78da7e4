import nibabel
import numpy as np
import pytest

import kzoo
from kzoo import ImageSpec
from kzoo.data.samples import load_folder
from kzoo.inference import Network
from tests.helpers import dice, disc, save

HEAD = np.int16(80 * disc((5, 120, 120), [2, 60, 60], 42) + 120 * disc((5, 120, 120), [2, 50, 70], 9))


class Bright(Network):
    """Outlines what is bright, and notes how wide the head looks."""

    spec = ImageSpec(size=120, channels=["grey"], field_mm=240)

    def run(self, batch):
        self.head = (
            (batch[len(batch) // 2, ..., 0] > 50).sum(1).max(),
            (batch[len(batch) // 2, ..., 0] > 50).sum(0).max(),
        )
        return [batch / np.float32(10) - 17]


@pytest.mark.parametrize("margins", [((0, 0), (0, 0)), ((150, 30), (10, 200)), ((-16, -16), (-16, -16))])
@pytest.mark.parametrize("thin", [1, 2])
def test_the_head_has_one_size_whatever_the_field_of_view(margins, thin, tmp_path):
    volume = HEAD[:, 16:-16, 16:-16] if margins[0][0] < 0 else np.pad(HEAD, ((0, 0), *margins))
    volume = volume.repeat(thin, 2)
    image = nibabel.Nifti1Image(volume.T, np.diag([2 / thin, 2, 5, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, tmp_path / "a.nii")
    result = (network := Bright()).segment(tmp_path / "a.nii")
    assert network.head == pytest.approx((85, 85), abs=2) and dice(result.mask, volume.T > 150) > 0.97


def test_a_lone_slice_loses_its_padding_but_a_small_head_is_not_enlarged():
    plane, network = np.uint8(HEAD[2] + 3), Bright()
    network.segment(np.pad(plane, 100))
    assert network.head == pytest.approx((85, 85), abs=1)
    network.segment(np.pad(plane, 60, "edge") + np.uint8(np.indices((240, 240)).sum(0) % 3))
    assert network.head == pytest.approx((43, 43), abs=1)


def test_neighbouring_slices_outvote_a_lone_speck_only_in_a_calibrated_volume():
    class Blending(Bright):
        spec = ImageSpec(size=120, channels=["grey"], blend_mm=2.5)

    volume = np.uint8(HEAD)[..., None]
    volume[2, 70:75, 40:45] = 200
    assert Blending().segment(volume).instances.max() == 2
    assert Blending().segment(volume, spacing=(1, 1, 2)).instances.max() == 1


@pytest.mark.parametrize("geometry", [{"keeps_aspect": True, "size": 80}, {"tiled": True, "zoom": 2, "size": 160}])
def test_training_and_segmenting_give_the_network_the_same_picture(geometry, tmp_path):
    class Noting(Bright):
        spec = ImageSpec(channels=["grey"], **geometry)

        def run(self, batch):
            self.seen = batch[0]
            return super().run(batch)

    mask = disc((80, 160) if "keeps_aspect" in geometry else (80, 80), radius=20)
    save(tmp_path / "a.png", np.uint8(mask * 250 + 5))
    save(tmp_path / "a_mask.png", mask)
    network = Noting()
    assert dice(network.segment(tmp_path / "a.png").mask, mask) > 0.96
    image, labels = load_folder(kzoo.data.find_pairs(tmp_path), network.spec).train[0].read()
    assert np.array_equal(image, network.seen) and dice(labels, image[..., 0] >= 130) > 0.99
    assert labels.sum(0).max() == pytest.approx(labels.sum(1).max(), abs=1)
