import os
import sys
from pathlib import Path

import bpy
import pytest

from tests.blender.scenes import filmed_shot
from wcrafter_addon import blender as addon


@pytest.fixture(scope="module")
def enabled():
    """The add-on, with the `wcrafter` of this Python on PATH. Disabling it ends its server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        addon.register()
        yield
        addon.unregister()


@pytest.fixture
def empty(enabled):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.preferences.filepaths.save_version = 0
    return bpy.context.scene


@pytest.fixture
def project(tmp_path):
    return tmp_path / "Schnee im Mär z"


@pytest.fixture
def shot(project):
    return filmed_shot(project)


@pytest.fixture
def scene(empty, shot):
    assert bpy.ops.wcrafter.open_shot(filepath=str(shot.folder)) == {"FINISHED"}
    return empty
