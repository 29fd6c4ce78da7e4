import numpy as np
import pytest

from kzoo import ImageSpec, InputError
from kzoo.data import Augmentation, from_folder
from tests.helpers import brightness_model, dice, disc, labelled_folder, picture, save

SPEC = ImageSpec(size=64)


def epoch(dataset):
    return [np.concatenate(part) for part in zip(*dataset.as_numpy_iterator(), strict=True)]


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("data"), [f"p{p}/{s}" for p in range(5) for s in range(3)])


@pytest.mark.backend
def test_feeds_fit_and_says_how_it_grouped(patients, caplog):
    train, validation = from_folder(patients, batch_size=5, validation_split=0.2, spec=SPEC)
    assert "1 of 5 groups (3 of 15 samples), grouped by subfolder" in caplog.text
    assert (len(train), len(validation)) == (3, 1)
    history = brightness_model().fit(train, validation_data=validation, epochs=2, verbose=0).history
    assert history["val_dice"][0] > 0.9 and len(history["loss"]) == 2


def test_is_seeded_and_differs_between_epochs(patients):
    first, again, other = (from_folder(patients, spec=SPEC, seed=seed) for seed in (1, 1, 2))
    epochs = [epoch(dataset)[0] for dataset in (first, first, again, again, other)]
    assert epochs[0].shape == (16, 64, 64, 3)
    np.testing.assert_array_equal(epochs[:2], epochs[2:4])
    assert not np.array_equal(epochs[0], epochs[1]) and not np.array_equal(epochs[0], epochs[4])


def test_without_augmentation_an_epoch_is_the_files_themselves(patients):
    images, masks = epoch(from_folder(patients, 5, spec=SPEC, augment=False))
    np.testing.assert_array_equal(images[..., :1], picture(masks > 0))
    assert len(np.unique(masks, axis=0)) == 15 and np.unique(masks).tolist() == [0, 1]


@pytest.mark.parametrize("tiled", [False, True])
def test_augmentation_moves_image_and_mask_together(tiled):
    mask = disc((100, 90), radius=30) if tiled else disc()
    geometry = Augmentation(flip_vertical=0.5, far=0.5, empty=0, brightness=0, contrast=0, gamma=0, colour=0, noise=0)
    varied = [geometry(picture(mask)[..., None], np.uint8(mask), np.random.default_rng(s), SPEC) for s in range(30)]
    assert all(dice(image[..., 0] > 125, moved) > 0.98 for image, moved in varied)
    assert len({moved.tobytes() for _, moved in varied}) == 30


def test_empty_examples_show_no_object():
    for seed in range(20):
        image, mask = Augmentation.none(empty=1, paint_out=0.5)(
            picture(disc())[..., None], np.uint8(disc()), np.random.default_rng(seed), SPEC
        )
        assert not mask.any() and np.ptp(image) < 70


def test_a_dropped_channel_is_a_copy_of_the_stand_in(rng):
    image, spec = rng.integers(256, size=(64, 64, 3), dtype=np.uint8), SPEC.replace(stand_in="green")
    dropped, _ = Augmentation.none(drop_channels=1)(image, np.zeros((64, 64), np.uint8), rng, spec)
    np.testing.assert_array_equal(dropped, image[..., [1, 1, 1]])


def test_native_crops_are_not_resized(tmp_path):
    stripes = np.indices((150, 200))[1] % 8 < 4
    save(tmp_path / "a.png", picture(stripes))
    save(tmp_path / "a_mask.png", stripes)
    _, masks = epoch(from_folder(tmp_path, 4, spec=SPEC.replace(tiled=True), augment=False))
    assert len(masks) >= 8 and masks.mean() == 0.5 and (masks == np.roll(masks, 8, 2)).all()


def with_masks(folder, *palettes):
    for index, palette in enumerate(palettes):
        save(folder / f"{index}.png", picture(disc()))
        save(folder / f"{index}_mask.png", np.uint8(palette)[np.uint8(disc()) + disc(radius=5)])
    return folder


@pytest.mark.parametrize(
    ("palettes", "labels", "numbers"),
    [
        ([[0, 1, 1], [0, 255, 255]], None, [0, 1, 1]),
        ([[0, 100, 200]], None, [0, 1, 2]),
        ([[0, 100, 200]], "all", [0, 1, 1]),
        ([[0, 100, 200]], [200], [0, 0, 1]),
        ([[0, 100, 200]], {"core": 200, "rim": [100]}, [0, 2, 1]),
        ([[(255, 0, 0), (0, 0, 128), (0, 0, 255)]], ["#0000FF"], [0, 0, 1]),
    ],
)
def test_labels_become_class_numbers(palettes, labels, numbers, tmp_path):
    dataset = from_folder(with_masks(tmp_path, *palettes), 2, spec=SPEC, augment=False, labels=labels)
    for mask in epoch(dataset)[1]:
        np.testing.assert_array_equal(mask[..., 0], np.take(numbers, np.uint8(disc()) + disc(radius=5)))
    assert len(dataset.spec.classes) == max(numbers)


@pytest.mark.parametrize(
    ("palette", "labels", "message"),
    [
        ([(255, 0, 0), (0, 0, 128), (0, 0, 255)], None, "#000080, #0000ff, #ff0000"),
        ([0, 1, 2], [3], "No mask holds the label 3"),
        ([0, 0, 0], None, "Every mask is empty"),
    ],
)
def test_doubtful_labels_are_refused(palette, labels, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_folder(with_masks(tmp_path, palette), labels=labels)


def test_every_unreadable_file_is_listed_before_training(tmp_path):
    for name in ("b.png", "c_mask.png"):
        labelled_folder(tmp_path, ["a"] if name != "b.png" else "abc")
        (tmp_path / name).write_bytes(b"broken")
    with pytest.raises(InputError, match=r"(?s)2 of 3 pairs.*b\.png.*c_mask\.png"):
        from_folder(tmp_path)


def test_a_test_split_is_never_trained_on(tmp_path):
    labelled_folder(tmp_path, ["train/a", "test/b"])
    (tmp_path / "test" / "b.png").write_bytes(b"never read")
    assert len(from_folder(tmp_path, batch_size=1)) == 1
