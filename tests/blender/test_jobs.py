"""The parts of the add-on that need no bpy: threads, child processes, the managed server and file names."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.blender.scenes import filmed_shot
from tests.conftest import ROOT
from wcrafter_addon.core.baked import bake_passes
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.base.sequences import sequence_files, sequence_pattern
from wcrafter_addon.core.base.tasks import BackgroundTask, follow_child
from wcrafter_addon.core.client import Client, server_setup
from wcrafter_addon.core.client.managed_server import ManagedServer
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import RenderRequest
from wcrafter_addon.core.take_folders import numbered_folder

CHILD = """
import os, pathlib, sys, time
sys.path.insert(0, {root!r})
from wcrafter_addon.core.errors import WCrafterError
from wcrafter_addon.core.tasks import work_as_child
def work(progress):
    {body}
work_as_child(work, pathlib.Path({status!r}))
"""


def follow(folder, body, progress=unreported):
    script = CHILD.format(root=str(ROOT), body=body, status=str(folder / "status.json"))
    follow_child([sys.executable, "-c", script], folder / "status.json", folder / "log", "Baking", progress)


@pytest.mark.parametrize(
    ("body", "words"),
    [("raise WCrafterError('No matte.')", "^No matte.$"), ("os._exit(0)", "Baking stopped")],
)
def test_a_childs_error_or_early_end_is_one_line(tmp_path, body, words):
    with pytest.raises(WCrafterError, match=words):
        follow(tmp_path, body)


def test_cancelling_a_task_ends_its_child(tmp_path):
    task = BackgroundTask(
        lambda progress: follow(tmp_path, "progress(str(os.getpid()), 0.5); time.sleep(60)", progress)
    )
    while task.done != 0.5 and not task.ended:
        task.thread.join(0.02)
    task.cancelled = True
    task.thread.join()
    assert isinstance(task.error, Cancelled)
    with pytest.raises(ProcessLookupError):
        os.kill(int(task.stage), 0)


def test_a_job_outlives_its_server_and_a_running_server_is_shared(enabled, tmp_path):
    shot = filmed_shot(tmp_path)
    bake_passes(simulate_passes(shot, load_preset("fog").timeline(shot.frames)), tmp_path / "passes")
    first, second, killed = ManagedServer(), ManagedServer(), []

    def kill_once(stage, done):
        if stage != "Starting the server" and not killed:
            killed.append(Client.find().pid)
            os.kill(killed[0], signal.SIGKILL)

    try:
        assert first.state() == "stopped"
        request = RenderRequest(str(tmp_path / "passes"), str(tmp_path / "out.mp4"), "physical")
        assert first.run(request, kill_once)["frames"] == "1-8"
        assert second.connect().pid == Client.find().pid != killed[0]
        assert second._started is None
    finally:
        first.stop()
    assert first.state() == "stopped"


def test_a_failed_set_up_says_why_and_is_not_taken_for_a_server(tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    failing = [("Installing", [sys.executable, "-c", "raise SystemExit('No space left')"])]
    monkeypatch.setattr(server_setup, "install_steps", lambda gpu: failing)
    with pytest.raises(WCrafterError, match="Installing failed: No space left"):
        server_setup.install_server(False, unreported)
    assert server_setup.server_command() is None


def test_takes_begun_at_once_get_numbers_of_their_own(tmp_path):
    together = threading.Barrier(8)

    def reserve(_):
        together.wait()
        with numbered_folder(tmp_path, "take") as folder:
            return folder.name

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(reserve, range(8))) == [f"take_00{number}" for number in range(1, 9)]


@pytest.mark.parametrize(
    ("names", "chosen", "pattern", "frames"),
    [
        (["a_v2.1001.EXR", "a_v2.1002.EXR", "a_v3.1001.EXR"], "a_v2.1002.EXR", "a_v2.####.EXR", [1001, 1002]),
        (["f9.png", "f10.png", "notes1.txt"], "f10.png", "f#.png", [9, 10]),
        (["IMG_0412.jpg", "IMG_0977.jpg"], "IMG_0412.jpg", "IMG_0412.jpg", [412, 977]),
        (["still_1.png"], "still_1.png", "still_1.png", []),
        (["clip1.mp4", "clip2.mp4"], "clip1.mp4", "clip1.mp4", []),
    ],
)
def test_one_chosen_file_stands_for_its_sequence(tmp_path, names, chosen, pattern, frames):
    for name in names:
        Path(tmp_path / name).touch()
    assert sequence_pattern(tmp_path / chosen).name == pattern
    assert sorted(sequence_files(tmp_path / chosen)) == frames
