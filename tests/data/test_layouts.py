import json

import nibabel
import numpy as np
import pytest
import roifile
import shapely

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.data import Augmentation, find_pairs
from kzoo.data.batches import TrainingBatches, ValidationBatches
from kzoo.data.pairing import scored_pairs, training_pairs
from kzoo.data.samples import load_folder
from kzoo.training import Recipe
from tests.annotations.test_other_tools import feature
from tests.helpers import dice, disc, labelled_folder, picture, run_kzoo, save

SPEC = ImageSpec(size=64)
TINY = {"architecture": "UNet", "arguments": {"widths": (8,), "stem_stride": 1}, "size": 32, "verbose": 0}


def outline(path, *names):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".geojson":
        boxes = [feature(shapely.box(9 * at, 2, 9 * at + 4, 6), name) for at, name in enumerate(names or [None])]
        path.write_text(json.dumps(boxes))
    else:
        roifile.ImagejRoi.frompoints([(0, 2), (4, 2), (4, 6), (0, 6)], name=path.stem).tofile(path)


@pytest.mark.parametrize(
    ("image", "outlines"),
    [
        ("{}.tif", "{}.geojson"),
        ("{}.ome.tif", "{}.ome.tif.geojson"),
        ("images/{}.png", "annotations/{}.geojson"),
        ("images/{}.png", "rois/{}_RoiSet.zip"),
        ("{}.tif", "RoiSet_{}.zip"),
        ("{}/image.tif", "{}/RoiSet.zip"),
        ("{}.tif", "{}.roi"),
        ("{}.tif", "{}/0004-0002.roi"),
    ],
)
def test_outlines_find_their_images(image, outlines, tmp_path):
    for name in ("a1", "a2"):
        save(tmp_path / image.format(name), picture(disc()))
        outline(tmp_path / outlines.format(name))
    pairs = find_pairs(tmp_path)
    assert [pair.mask.files[0] for pair in pairs] == [tmp_path / outlines.format(name) for name in ("a1", "a2")]
    assert pairs[0].read(SPEC)[1].sum() == 16 and pairs[0].legend.names == {1: "object"}


def test_classes_keep_their_names_and_a_models_order(tmp_path, caplog):
    for name, classes in (("a", ["Tumor"]), ("b", ["tumor", "Stroma"]), ("c", None)):
        save(tmp_path / f"{name}.png", picture(disc()))
        if classes:
            outline(tmp_path / f"{name}.geojson", *classes)
    pairs = find_pairs(tmp_path)
    assert "without labels" in caplog.text and "c.png" in caplog.text
    assert load_folder(pairs, SPEC).spec.classes == ("Stroma", "Tumor")
    data = load_folder(pairs, SPEC.replace(classes=["Tumor", "Stroma"]))
    assert data.train[1].read()[1][3, [1, 10]].tolist() == [1, 2]
    with pytest.raises(InputError, match=r"No class is called 'Fat'\. The folder has Stroma, Tumor"):
        find_pairs(tmp_path, labels=["Fat"])


def test_evaluate_matches_classes_by_name_or_asks(bright, tmp_path):
    save(tmp_path / "a.png", image := picture(disc()))
    bright.segment(image).save(path := tmp_path / "a.geojson")
    assert kzoo.evaluate(tmp_path, bright).mean() == 1
    path.write_text(json.dumps([json.loads(path.read_text()), feature(shapely.box(0, 0, 5, 5), "dust")]))
    with pytest.raises(InputError, match="have the classes dust, spot, and the model spot"):
        kzoo.evaluate(tmp_path, bright)
    assert kzoo.evaluate(tmp_path, bright, labels=["spot"]).mean() == 1


def test_a_mask_and_outlines_of_one_image_must_agree(bright, tmp_path):
    save(tmp_path / "a.png", image := picture(disc()))
    save(tmp_path / "a_mask.png", disc(radius=13.5))
    bright.segment(image).save(tmp_path / "a.geojson")
    assert (find_pairs(tmp_path)[0].read(SPEC)[1][0] > 0).sum() == disc(radius=13.5).sum()
    save(tmp_path / "a_mask.png", disc(radius=8))
    with pytest.raises(InputError, match=r"a_mask\.png and .*a\.geojson outline .* differently"):
        find_pairs(tmp_path)[0].read(SPEC)


def nifti(path, values):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)


@pytest.mark.parametrize(
    "labels",
    [
        {"0": "background", "1": "edema", "2": "core"},
        {"background": 0, "edema": 1, "core": 2},
        {"background": 0, "edema": [1, 2], "core": 2},
    ],
)
def test_nnunets_layout_with_its_names(labels, rng, tmp_path):
    mask = np.uint8(disc((16, 16, 3), radius=6)) + disc((16, 16, 3), radius=3)
    for case in ("imagesTr/a_1", "imagesTr/a_2", "imagesTs/a_1"):
        for channel in range(2):
            nifti(tmp_path / f"{case}_{channel:04}.nii.gz", np.float32(mask + rng.random(mask.shape) + 10 * channel))
    for case in ("a_1", "a_2"):
        nifti(tmp_path / "labelsTr" / f"{case}.nii.gz", mask)
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T2", "1": "ADC"}, "labels": labels}))
    pairs = find_pairs(tmp_path)
    spec = ImageSpec(size=16, channels=("T2", "ADC"))
    assert [pair.part for pair in pairs] == ["train"] * 2 and pairs[0].read(spec)[0].pixels[..., 1].min() >= 10
    assert load_folder(pairs, spec).spec.classes == ("edema", "core")


def test_the_default_preset_takes_on_the_files_channels(rng, tmp_path):
    for case in "ab":
        save(tmp_path / "labelsTr" / f"{case}.png", disc())
        for channel in range(2):
            save(tmp_path / "imagesTr" / f"{case}_{channel:04}.png", picture(disc()))
    recipe = Recipe(epochs=1, steps_per_epoch=1, batch_size=2, validation_split=0, freeze=("encoder",))
    model = kzoo.train(tmp_path, tmp_path / "model", recipe=recipe, size=32, verbose=0)
    kernels = (one.named_weights()["stem/kernel"].numpy() for one in (model, kzoo.from_preset(model.provenance.base)))
    assert model.spec.channels == ("channel0", "channel1")
    np.testing.assert_allclose(*(kernel.sum(2) for kernel in kernels), atol=1e-5)


def test_a_folders_own_split_is_honoured(tmp_path):
    for part, names in (("train", "abcde"), ("valid", "ab"), ("test", "abc")):
        labelled_folder(tmp_path / part, names)
    pairs = find_pairs(tmp_path)
    data = load_folder(training_pairs(pairs), SPEC, 0.9)
    assert (len(data.train), len(data.validation)) == (5, 2)
    assert len(load_folder(training_pairs(pairs), SPEC).train) == 5
    assert [pair.image.name.parent.name for pair in scored_pairs(pairs)] == ["test"] * 3
    with pytest.raises(InputError, match="none is left to train on"):
        training_pairs(scored_pairs(pairs))


def test_a_folder_that_does_not_pair_is_described_before_keras_loads(tmp_path):
    for name in ("raw/x1.tif", "drawn/first.png"):
        save(tmp_path / "in" / name, picture(disc()))
    (tmp_path / "in" / "x1.xml").touch()
    finished = run_kzoo("train", "in", cwd=tmp_path, KERAS_BACKEND="none that exists")
    assert finished.returncode == 2
    assert all(part in finished.stderr for part in ("raw/: x1.tif", "./: x1.xml", "first.png beside first_mask.png"))


@pytest.mark.parametrize("task", ["regions", "instances"])
def test_ignored_pixels_weigh_nothing_wherever_augmentation_moves_them(task, tmp_path):
    mask = np.uint8(disc())
    mask[:, 40:] = 255
    for name in "abc":
        save(tmp_path / f"{name}.png", np.uint8(mask == 255) * 250)
        save(tmp_path / f"{name}_mask.png", mask)
    data = load_folder(find_pairs(tmp_path, ignore=255), SPEC.replace(task=task, tiled=True), 0.3)
    augment = Augmentation.none(flip=0.5, quarter_turns=1, rotation=40)
    for images, targets, weights in (TrainingBatches(data, 4, augment, 0).at(0), ValidationBatches(data, 1).filled(0)):
        assert dice(weights == 0, images[..., 0] > 125) > 0.98 and targets[..., 0].max() == 1
        np.testing.assert_allclose(weights.mean((1, 2)), 1, rtol=1e-5)


def test_ignored_pixels_are_not_scored(bright, tmp_path):
    save(tmp_path / "a.png", picture(disc()))
    save(tmp_path / "a_mask.png", np.where(np.indices((64, 64))[1] > 35, 255, disc()).astype(np.uint8))
    assert kzoo.evaluate(tmp_path, bright, ignore=255).mean() == 1


@pytest.mark.backend
def test_strokes_alone_teach_the_whole_object(tmp_path):
    for index in range(4):
        truth, strokes = disc(centre=(24 + 4 * index, 30), radius=16), np.zeros((64, 64), np.uint8)
        strokes[26:30] = 1 + truth[26:30]
        save(tmp_path / "in" / f"{index}.png", picture(truth))
        save(tmp_path / "in" / f"{index}_mask.png", strokes)
    recipe = Recipe(epochs=1, steps_per_epoch=60, batch_size=4, learning_rate=0.03, augment=False, validation_split=0)
    model = kzoo.train(tmp_path / "in", tmp_path / "model", sparse=True, recipe=recipe, **TINY)
    assert dice(model.segment(picture(disc())).mask, disc()) > 0.85
    for path in (tmp_path / "in").glob("*_mask.png"):
        save(path, np.where(strokes == 2, strokes, 0))
    with pytest.raises(InputError, match="some background must be painted"):
        load_folder(find_pairs(tmp_path / "in", sparse=True), SPEC)
