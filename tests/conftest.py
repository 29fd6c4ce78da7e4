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


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Points the real client, here and in child processes, at a new stand-in with an empty cache."""
    from huggingface_hub import constants

    from tests.hub.stand_in import TOKEN, Hub

    server, cache = Hub(), str(tmp_path / "hub-cache")
    environment = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HUB_CACHE": cache, "HF_HUB_DISABLE_XET": "1"}
    environment |= {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0", "HF_HUB_ETAG_TIMEOUT": "10"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    # The client reads its environment once, on import.
    read_once = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": cache,
        "HF_TOKEN_PATH": str(tmp_path / "token"),
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10,
    }
    for name, value in read_once.items():
        monkeypatch.setattr(constants, name, value)
    yield server
    server.shutdown()
    server.server_close()
