import subprocess
import sys
import zipfile

import pytest

from scripts.build_extension import build_extension
from tests.conftest import ROOT
from tests.media.clips import levels_apart
from wcrafter_server.media import open_footage


@pytest.mark.bpy
def test_the_street_is_filmed_from_a_moving_camera_under_a_blue_sky(tmp_path):
    command = [
        sys.executable,
        "-m",
        "demo.street",
        tmp_path / "street.mp4",
        "--width=104",
        "--height=60",
        "--frames=4",
    ]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, check=True, timeout=300).stdout == b""
    footage = open_footage(tmp_path / "street.mp4")
    assert (footage.size, footage.frames, footage.fps) == ((104, 60), range(1, 5), 24)
    first, *_, last = (frame.pixels for frame in footage.read())
    red, _, blue = first[:12, 20:55].mean(axis=(0, 1))
    assert blue > 0.8 and blue > red + 0.08
    assert levels_apart(first, last) > 3
    again = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert again.returncode == 1 and "already exists" in again.stderr


def test_the_kept_street_is_the_whole_film_and_ships_nowhere(tmp_path):
    footage = open_footage(ROOT / "demo/street.mp4")
    assert (footage.size, footage.frames, footage.fps) == ((832, 480), range(1, 49), 24)
    assert not [name for name in zipfile.ZipFile(build_extension(tmp_path)).namelist() if "demo" in name]
