import pytest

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
