import sys
from functools import partial

import numpy as np
import pytest

from kzoo import ImageSpec
from kzoo.data import find_pairs
from kzoo.data.batches import TrainingBatches, ValidationBatches
from kzoo.data.prefetching import in_processes, prefetched
from kzoo.data.samples import load_folder
from tests.helpers import labelled_folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = labelled_folder(tmp_path_factory.mktemp("data"), [str(n) for n in range(10)])
    return load_folder(find_pairs(folder), ImageSpec(size=32), 0.3)


def test_a_step_gives_the_batch_that_saved_runs_were_trained_on(data):
    images, masks = TrainingBatches(data, 4, True, seed=3).at(5)
    assert images.dtype == masks.dtype == np.uint8
    np.testing.assert_allclose(images.mean((1, 2, 3)), [69.6, 77.6, 68.1, 75.7], atol=0.5)
    np.testing.assert_allclose(masks.sum((1, 2, 3)), [134, 270, 287, 74], atol=2)


def test_a_part_of_a_batch_is_that_part_of_the_whole(data):
    batches = TrainingBatches(data, 4, True, 0)
    for part, whole in zip(batches.at(1, slice(2, 4)), batches.at(1), strict=True):
        np.testing.assert_array_equal(part, whole[2:])


def test_a_short_validation_batch_is_filled_with_weightless_copies(data):
    batches = ValidationBatches(data, 2)
    images, _, weights = batches.filled(1)
    assert batches.per_epoch == 2 and weights.tolist() == [2, 0]
    np.testing.assert_array_equal(images, [data.validation[2].read()[0]] * 2)
    assert batches.filled(1, slice(1, 2))[2].tolist() == [0]


def test_prefetching_loads_each_step_once_and_can_start_again():
    loaded = []
    with prefetched(lambda step: loaded.append(step) or step, range(10, 20), threads=2) as get:
        assert [get(position) for position in range(10)] == sorted(loaded) == list(range(10, 20))
        assert get(0) == 10


@pytest.mark.skipif(sys.platform != "linux", reason="other systems load in threads")
def test_worker_processes_give_the_same_batches_and_pass_errors_on(data):
    load = partial(TrainingBatches(data, 4, True, 0).at, part=slice(2))
    with in_processes(load, 2) as elsewhere, prefetched(elsewhere, range(6), 2) as get:
        for step in range(6):
            np.testing.assert_equal(get(step), load(step))
        with pytest.raises(ValueError, match="negative"):
            elsewhere(-1)
