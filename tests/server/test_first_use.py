"""A shot gets its classes from the real networks, whichever way it comes."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.conftest import ROOT
from tests.server.helpers import WCRAFTER, Server, baked, digests, filmed_shot, until, wcrafter
from wcrafter_addon.core.protocol import RenderRequest, SolveRequest
from wcrafter_addon.core.shot import open_shot

# Every Python that starts under it notes which of the two libraries it comes to import.
WITNESS = """
import os, sys
def note(event, arguments):
    if event == "import" and arguments[0] in ("torch", "pycolmap"):
        open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.{arguments[0]}"), "w").close()
sys.addaudithook(note)
"""


@pytest.fixture
def importers(tmp_path, monkeypatch):
    folder = tmp_path / "witness"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(WITNESS)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return lambda name: {file.stem for file in folder.glob(f"*.{name}")}


def drafts(folder):
    return list(folder.rglob(".partial-*"))


def test_a_released_shot_is_recognised_in_the_cache_until_it_is_adjusted(recognition, home, tmp_path):
    for name in ("plate", "plate.shot"):
        shutil.copytree(ROOT / "tests/released/0.1.0" / name, tmp_path / name)
    shot = tmp_path / "plate.shot"
    before = digests(shot, "**/*"), sorted(shot.rglob("*"))
    assert wcrafter("render", shot, "-o", tmp_path / "first/f.####.png") == 0
    assert (digests(shot, "**/*"), sorted(shot.rglob("*"))) == before
    assert json.loads(next(tmp_path.glob("first/*.json")).read_text())["shot"]["recognition"]["head"]

    assert wcrafter("adjust", shot, "--recognise") == 0
    adjusted = open_shot(shot)
    assert adjusted.made_by["recognition"]["head"]
    assert all(adjusted.classes(frame) for frame in adjusted.frames)


def test_adjusting_with_no_way_to_recognise_changes_nothing(tmp_path, capsys):
    shot = filmed_shot(tmp_path, count=1, classes=None)
    before = digests(shot.folder, "**/*")
    assert wcrafter("adjust", shot.folder, "--recognise", "--camera-height", 3) == 1
    assert "Recognition cannot run: WCRAFTER_RECOGNITION is off" in capsys.readouterr().err
    assert digests(shot.folder, "**/*") == before


def test_the_command_and_http_recognise_alike(recognition, home, tmp_path, monkeypatch):
    shot = filmed_shot(tmp_path, count=2, classes=None)
    for name, options in {"command": [], "bare": ["--no-recognition"]}.items():
        output = tmp_path / name / "f.####.png"
        assert wcrafter("render", shot.folder, "-o", output, "--preset", "snow-moderate", *options) == 0
    monkeypatch.setenv("WCRAFTER_HOME", str(tmp_path / "another cache"))
    with Server() as server:
        server.run(RenderRequest(baked(shot, tmp_path / "passes"), str(tmp_path / "http/f.####.png")))
    assert digests(tmp_path / "http") == digests(tmp_path / "command") != digests(tmp_path / "bare")


def test_rendering_a_recognised_shot_imports_no_torch(recognition, street, importers, tmp_path):
    subprocess.run([*WCRAFTER, "render", street.folder, "-o", tmp_path / "take.mp4"], check=True)
    assert importers("torch") == set()


def test_no_process_holds_both_torch_and_pycolmap(recognition, home, tiny_models, importers, tmp_path):
    footage = filmed_shot(tmp_path, count=2).footage
    look = "--engine", "diffusion", "--models", tiny_models
    subprocess.run([*WCRAFTER, "render", footage, "-o", tmp_path / "take.mp4", *look], check=True)
    assert (len(importers("torch")), len(importers("pycolmap"))) == (2, 1)
    assert not importers("torch") & importers("pycolmap")


def with_torch(pid):
    """Its descendants that have begun to load it."""
    with suppress(psutil.NoSuchProcess):  # libraries run short commands as they load
        children = psutil.Process(pid).children(recursive=True)
        return [child for child in children if any("libtorch" in each.path for each in child.memory_maps())]
    return []


def test_sigterm_leaves_no_draft_and_no_child(recognition, home, tmp_path):
    shot = filmed_shot(tmp_path, classes=None)
    with subprocess.Popen([*WCRAFTER, "render", shot.folder, "-o", tmp_path / "take.mp4"]) as command:
        (child,) = until(lambda: with_torch(command.pid), "the networks")
        assert drafts(home)
        os.kill(command.pid, signal.SIGTERM)
    assert (command.returncode, child.is_running(), drafts(tmp_path)) == (143, False, [])


@pytest.mark.parametrize("kind", ["render", "solve"])
def test_cancelling_leaves_no_draft_and_no_child(recognition, own_server, tmp_path, kind):
    shot, client = filmed_shot(tmp_path, classes=None), own_server.client
    render = RenderRequest(baked(shot, tmp_path / "passes"), str(tmp_path / "take.mp4"))
    job = client.submit(
        render if kind == "render" else SolveRequest(str(shot.footage), str(tmp_path / "new"))
    ).id
    (child,) = until(lambda: with_torch(client.pid), "the networks")
    assert drafts(tmp_path)
    client.cancel(job)
    assert (client.wait(job).state, child.is_running(), drafts(tmp_path)) == ("cancelled", False, [])
