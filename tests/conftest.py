import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[1]
WITHOUT_TORCH = ROOT / "tests/without-torch.txt"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def require(present, what):
    """Skip where a developer's machine lacks something. CI has everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    """Real footage and ground truth, kept beside the checkout because their licences keep them out of it."""
    folder = ROOT.parent / "shared"
    require((folder / "footage").is_dir(), "test footage in ../shared")
    return folder


@pytest.fixture(scope="session")
def blender():
    executable = os.environ.get("BLENDER") or shutil.which("blender")
    require(executable, "a Blender executable, on PATH or in $BLENDER")
    return executable


@pytest.fixture(scope="session", autouse=True)
def wcrafter_home(tmp_path_factory):
    """Keeps the tests away from the user's own cache, token, server and colour config."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WCRAFTER_HOME", str(home))
        patch.delenv("OCIO", raising=False)
        patch.setenv("WCRAFTER_RECOGNITION", "off")  # its networks know nothing of most tests' painted worlds
        yield home


@pytest.fixture
def recognition(monkeypatch):
    """The real networks, with their real weights."""
    from wcrafter_addon.core.base.progress import unreported
    from wcrafter_server.recognise import obstacle

    monkeypatch.delenv("WCRAFTER_RECOGNITION")
    cause = obstacle(True, unreported)
    require(not cause, f"recognition: {cause}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "recognition" in item.fixturenames:
            item.add_marker(pytest.mark.networks)
