import numpy as np
import pytest
from PIL import Image

from kzoo import ImageSpec, InputError
from kzoo.data import from_folder
from tests.helpers import brightness_model, disc, picture, save

SPEC = ImageSpec(size=64)


def folder_of(folder, masks):
    for index, mask in enumerate(masks):
        save(folder / f"{index}.png", picture(mask > 0))
        save(folder / f"{index}_mask.png", np.uint8(mask))
    return folder


def spots(values):
    return sum(value * disc(centre=(8 + 16 * (i // 4), 8 + 16 * (i % 4)), radius=5) for i, value in enumerate(values))


def ringed(inner, rim):
    return np.where(disc(radius=13), inner, rim * disc(radius=14))


@pytest.mark.parametrize(
    ("masks", "option", "labels", "count"),
    [
        ([spots(range(1, 13))], "--labels all", "all", 1),
        ([spots(range(1, 13))], "--labels classes", "classes", 12),
        ([spots([1, 2, 3]), spots([1, 2])], "--labels all", "all", 1),
        ([spots([1, 2, 255])], "--labels class1=1 --labels class2=2", {"class1": 1, "class2": 2}, 2),
        ([ringed(255, 128)], "--labels 128,255", [128, 255], 1),
    ],
)
def test_values_that_may_not_be_classes_are_asked_about(masks, option, labels, count, tmp_path):
    with pytest.raises(InputError, match=option):
        from_folder(folder_of(tmp_path, masks), spec=SPEC)
    assert len(from_folder(tmp_path, spec=SPEC, labels=labels).spec.classes) == count


@pytest.mark.parametrize(
    ("masks", "count"),
    [
        ([spots([1, 2, 3])] * 2, 3),
        ([spots([1, 2, 3, 4, 5, 6] * 2)], 6),
        ([spots([85, 170, 255])], 3),
        ([ringed(1, 2)], 2),
        ([np.array(Image.fromarray(disc((128, 128), radius=37) * np.uint8(255)).reduce(2))], 1),
    ],
)
def test_plain_classes_need_no_option(masks, count, tmp_path):
    assert len(from_folder(folder_of(tmp_path, masks), spec=SPEC).spec.classes) == count


def share_with_first_class_on_the_left(dataset):
    masks = [mask[..., 0] for _ in range(6) for _, batch in dataset.as_numpy_iterator() for mask in batch]
    whole = [mask for mask in masks if len(np.unique(mask)) == 3]
    return np.mean([np.nonzero(mask == 1)[1].mean() < np.nonzero(mask == 2)[1].mean() for mask in whole])


def test_images_are_mirrored_only_if_the_side_does_not_matter(tmp_path):
    kidneys = disc(centre=(32, 20), radius=6) + 2 * disc(centre=(32, 44), radius=6)
    sided, either = folder_of(tmp_path / "a", [kidneys] * 8), folder_of(tmp_path / "b", [kidneys] * 6)
    for index in (6, 7):
        save(either / f"{index}.png", picture(kidneys > 0))
        save(either / f"{index}_mask.png", np.uint8(kidneys[:, ::-1]))
    assert share_with_first_class_on_the_left(from_folder(sided, spec=SPEC)) == 1
    assert 0.3 < share_with_first_class_on_the_left(from_folder(either, spec=SPEC)) < 0.65


@pytest.mark.backend
def test_fit_refuses_other_classes_than_the_model_has(tmp_path):
    model, mask = brightness_model(), spots([1, 2, 1])
    dataset = from_folder(folder_of(tmp_path, [mask]), spec=SPEC, augment=False)
    images = np.zeros((1, 64, 64, 3), "float32")
    for data in ([dataset], [dataset.prefetch(1)], [images, mask[None]]):
        with pytest.raises(InputError, match="num_classes=3"):
            model.fit(*data, verbose=0)
    assert np.isfinite(model.fit(images, 7 * (mask[None] > 0), verbose=0).history["loss"]).all()
