import gc
import os
from functools import cache
from pathlib import Path

import pytest

from numhal.builders.build import build
from standins.hub import HubServer
from support import harness, world
from support.model_server import ModelServer


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test touches the user's cache or working folder, and none can reach COCO's server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMHAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMHAL_COCO", str(tmp_path / "no COCO here"))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets"))
    monkeypatch.setenv("PYTHONPATH", harness.PYTHONPATH)
    monkeypatch.delenv("NUMHAL_DATA", raising=False)


@pytest.fixture(autouse=True)
def quick_collections():
    """lmms-eval collects garbage twice in each run, which takes a second if it has to go through all of PyTorch."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    if "NUMHAL_TEST_DATA" not in os.environ:
        pytest.skip("NUMHAL_TEST_DATA is not set")
    return Path(os.environ["NUMHAL_TEST_DATA"])


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    build(world.write(folder), images=folder / "photos", out=folder / "built")
    return folder / "built"


@pytest.fixture
def data(built, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", str(built))
    return built


@pytest.fixture
def hub(monkeypatch):
    """In place of the real one, for this process and those that `harness.run` starts."""
    from huggingface_hub import HfApi, HfFileSystem, constants, hf_hub_url

    with HubServer() as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        # The client has read that at its import, into both of these.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, running.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        HfFileSystem.clear_instance_cache()
        assert hf_hub_url("a/b", "c").startswith(running.url)
        assert HfFileSystem().endpoint == HfApi().endpoint == running.url
        yield running


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from standins import tiny

    return cache(lambda family: tiny.save(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def counting_model(tmp_path_factory):
    from standins import tiny

    return tiny.only_digits(tiny.save("llava", tmp_path_factory.mktemp("digits")))


@pytest.fixture
def intervals_on_few_photos(monkeypatch):
    monkeypatch.setattr("numhal.reports.scoring.FEWEST_PHOTOS", 2)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("numhal.tasks.asker.RETRY_PAUSES_SECONDS", (0, 0))
