import os
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["KZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def bright_preset(tmp_path_factory):
    """A real preset whose answer is known: it outlines whatever is brighter than mid-grey."""
    from tests.helpers import brightness_model

    folder = tmp_path_factory.mktemp("presets") / "bright"
    brightness_model().save_to_preset(folder)
    return folder


@pytest.fixture(scope="session")
def bright(bright_preset):
    import kzoo

    return kzoo.load_engine(bright_preset)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder
