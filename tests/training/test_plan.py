import json

import cv2
import numpy as np
import pytest

import kzoo
from kzoo import ImageSpec
from kzoo.data import Augmentation
from kzoo.data.samples import load_folder
from kzoo.data.survey import survey
from kzoo.training import Recipe
from kzoo.training.plan import geometry_for, with_batches
from tests.helpers import disc, labelled_folder, picture, save


def pairs_of(folder, masks):
    for number, mask in enumerate(masks):
        save(folder / f"{number}.png", picture(mask))
        save(folder / f"{number}_mask.png", mask)
    return kzoo.data.find_pairs(folder)


def vessel(side, width):
    return cv2.line(np.zeros((side, side), np.uint8), (0, side // 4), (side, side // 2), 1, width) > 0


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ([vessel(600, 1)] * 2, {"tiled": True, "size": 288, "zoom": 2}),
        ([disc((900, 900), radius=300)] * 2, {"tiled": False, "size": 128, "keeps_aspect": False}),
        ([disc((35, 50), radius=4)] * 2, {"tiled": False, "size": 96, "keeps_aspect": True}),
        (
            [disc((side, side), radius=side / 40) for side in (400, 800)],
            {"tiled": False, "size": 256, "keeps_aspect": False},
        ),
        ([disc((side, side), radius=12) for side in (400, 800)], {"tiled": True, "size": 288, "zoom": 0.5}),
    ],
    ids=["thin", "large", "tiny", "one share of each image", "one size in pixels"],
)
def test_the_thinnest_class_sets_the_resolution(masks, expected, tmp_path):
    assert geometry_for(survey(pairs_of(tmp_path, masks), ImageSpec(), None, None)) == expected


def test_rare_objects_are_sampled_more_often(tmp_path):
    mask = disc((400, 400), [330, 40], 9)
    data = load_folder(pairs_of(tmp_path, [mask, *[np.zeros_like(mask)] * 3]), ImageSpec(size=400))
    shares = []
    for recipe in (Recipe(), Recipe(on_object=0, object_weight=1)):
        batches = with_batches(recipe, data, may_crop=True, is_short=True)[1]
        targets = np.concatenate([batches.at(step)[1] for step in range(40)])
        shares.append(targets.any((1, 2, 3)).mean())
    assert targets.shape[1:] == (128, 128, 1) and shares[0] > 0.25 > 0.08 > shares[1]


def test_one_image_trains_with_the_plan_printed_saved_and_overridden(tmp_path, caplog):
    recipe = Recipe(epochs=1, steps_per_epoch=1, augment={"rotation": 0})
    model = kzoo.train(labelled_folder(tmp_path / "data", "a", (40, 70)), tmp_path / "out", recipe=recipe, verbose=0)
    plan = json.loads((tmp_path / "out" / "training" / "plan.json").read_text())
    assert "padded to a square and resized to 128x128 (--size" in caplog.text and "turned by" not in caplog.text
    assert (plan["start"], plan["recipe"]["augment"]["rotation"]) == ("the weights of unet_nuclei", 0)
    assert (model.spec.task, model.spec.unit, model.segment(np.zeros((40, 70))).mask.shape) == (
        "regions",
        "mm",
        (40, 70),
    )


def test_strokes_do_not_enlarge_an_image(tmp_path):
    pairs_of(tmp_path, [vessel(160, 1)] * 2)
    pairs = kzoo.data.find_pairs(tmp_path, sparse=True)
    assert geometry_for(survey(pairs, ImageSpec(), None, None))["size"] == 160


@pytest.mark.parametrize(("tint", "expected"), [((1, 1, 1), Augmentation.mild()), ((1, 0.6, 0.5), Augmentation())])
def test_a_short_run_varies_only_colour_pictures_of_rare_objects_fully(tint, expected, tmp_path):
    pairs = pairs_of(tmp_path, [mask := disc((400, 400), radius=9)])
    save(tmp_path / "0.png", np.uint8(picture(mask)[..., None] * tint))
    data = load_folder(pairs, ImageSpec(size=400))
    assert with_batches(Recipe(), data, may_crop=True, is_short=True)[1].augment == expected
