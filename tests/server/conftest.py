import pytest

from tests.blender.window import clean_environment, install_zip
from tests.conftest import ROOT
from tests.server.helpers import Server, filmed_shot


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """A short shot with its frames, which no test changes."""
    return filmed_shot(tmp_path_factory.mktemp("street"))


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    from tests.tiny_models import write_tiny_models

    return write_tiny_models(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def own_server(home):
    """For tests that kill or fill it."""
    with Server() as server:
        yield server


@pytest.fixture
def blender_with_addon(blender, tmp_path, monkeypatch):
    """In a clean profile and home folder."""
    environment = clean_environment(tmp_path)
    for name in ("BLENDER_USER_RESOURCES", "WCRAFTER_HOME"):
        monkeypatch.setenv(name, environment[name])
    monkeypatch.chdir(ROOT)  # a sandboxed Blender may see little else than its working folder
    install_zip(blender, tmp_path, environment)
    return blender
