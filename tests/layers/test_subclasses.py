import keras
import numpy as np
import pytest

from kzoo.layers import SpatialAttention
from tests.layers.support import numpy

pytestmark = pytest.mark.backend


class AddsAnArgument(SpatialAttention):
    def __init__(self, gain=1.0, **kwargs):
        super().__init__(**kwargs)
        self._gain = gain

    def call(self, inputs):
        return self._gain * super().call(inputs)


class PassesAllOn(SpatialAttention):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class FixesAnArgument(SpatialAttention):
    def __init__(self, **kwargs):
        super().__init__(kernel_size=3, **kwargs)


class TakesNoKeywords(SpatialAttention):
    def __init__(self, radius):
        super().__init__(2 * radius + 1)


@pytest.mark.parametrize(
    ("subclass", "args", "kwargs"),
    [
        (AddsAnArgument, [2.0], {"kernel_size": 3}),
        (PassesAllOn, [3], {}),
        (FixesAnArgument, [], {}),
        (TakesNoKeywords, [1], {}),
    ],
)
def test_a_subclass_is_saved_with_its_own_and_its_parents_arguments(subclass, args, kwargs, tmp_path, rng):
    model = keras.Sequential([keras.Input((5, 6, 2)), subclass(*args, **kwargs)])
    model.save(tmp_path / "a.keras")
    loaded = keras.saving.load_model(tmp_path / "a.keras", {subclass.__name__: subclass})
    maps = np.float32(rng.random((1, 5, 6, 2)))
    assert loaded.layers[0].kernel_size == 3
    np.testing.assert_array_equal(numpy(loaded(maps)), numpy(model(maps)))
