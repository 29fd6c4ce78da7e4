from pathlib import PurePosixPath

import numpy as np
import pytest

from kzoo import InputError
from kzoo.data.grouping import group_cases, validation_groups

PEOPLE = ["ann", "bob", "cara", "dev", "eli", "fay", "gus", "hana", "ivo", "jo"]


def cases_of(pattern, patients=10, files=8):
    return [
        PurePosixPath(pattern.format(p=p, s=s, x=s % 4, y=s // 4, who=PEOPLE[p % 10], n=files * p + s, **words))
        for p in range(patients)
        for s in range(files)
        for words in [{"kind": ("normal", "tumour")[s % 2], "odd": ("alpha", "beta")[s % 2]}]
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "p{p}/{s}",
        "{who}/{s}",
        "{who}_{s}",
        "data/p{p}/visit{s}/a",
        "visit{y}/{p}/{x}",
        "TCGA_CS_49{p:02}_2001_{s}",
        "slice{s}_patient{p}",
        "z{s}_{p}",
        "P{p}-z0{s}_flair",
        "P{p:03}_slice{s}_T2",
        "P{p:03}_x{x}_y{y}",
        "train/photo{p}_{s}{s}",
        "{kind}/patient{p}/s{s}",
        "{kind}/patient{p}_s{s}",
        "{kind}/{p}_{s}",
        "{kind}/{who}/{s}",
        "{kind}_{p}_{s}",
        "{p}_{kind}/{s}",
        "{p}_202{y}0101/{x}",
        "{odd}/Case-{p}/{s}",
        "{odd}/m{p}/{s}",
        "{odd}/m{p}_{s}",
        "202{y}/P{p:03}/{x}",
        "T{y}_x/sub-{p}_{x}",
        "control{p}/{s}",
    ],
)
def test_a_patient_is_never_on_both_sides(pattern):
    grouping = group_cases(cases_of(pattern))
    for seed in range(5):
        held_out = validation_groups(grouping, 0.2, seed)
        sides = np.reshape([group in held_out for group in grouping.groups], (10, 8))
        assert (sides == sides[:, :1]).all() and sides.sum() == 16


@pytest.mark.parametrize("pattern", ["ISIC_{n:04}", "{kind}/img_{n}", "{kind}_{n}", "grade{y}/{n}", "class_{y}/{n}"])
def test_separate_images_are_each_on_their_own_whatever_their_kind(pattern):
    assert len(set(group_cases(cases_of(pattern)).groups)) == 80


def test_spellings_of_one_patient_are_merged():
    names = ("a/Patient_01_x", "b/patient1", "patient2", "other")
    assert group_cases([PurePosixPath(name) for name in names]).groups == ["Patient_01"] * 2 + ["patient2", "other"]


@pytest.mark.parametrize(("pattern", "option"), [("{odd}/{n}", "folder"), ("{odd}_{n}", "^[^0-9]+")])
def test_a_few_plain_words_are_asked_about(pattern, option):
    with pytest.raises(InputError, match="patients, or kinds of image") as error:
        validation_groups(group_cases(cases_of(pattern)), 0.2, 0)
    assert option in str(error.value) and len(set(group_cases(cases_of(pattern), option).groups)) == 2


def test_the_only_examples_of_a_class_are_trained_on():
    grouping = group_cases(cases_of("p{p}/{s}", 5, 2))
    classes = [{1, 2} if group == "p3" else {1} for group in grouping.groups]
    held_out = set().union(*(validation_groups(grouping, 0.2, seed, classes) for seed in range(40)))
    assert held_out == {"p0", "p1", "p2", "p4"}


def test_group_by_is_followed_or_refused():
    cases = [PurePosixPath(name) for name in ("1_ann", "2_ann", "3_bob")]
    assert group_cases(cases, r"_(\w+)").groups == ["ann", "ann", "bob"]
    for pattern in ("ann", "("):
        with pytest.raises(InputError, match="group_by"):
            group_cases(cases, pattern)
