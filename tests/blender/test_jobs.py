"""The parts of the add-on that need no bpy: the managed server and numbered folders."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.blender.scenes import filmed_shot
from wcrafter_addon.core.baked import bake_passes
from wcrafter_addon.core.client import Client
from wcrafter_addon.core.client.managed_server import ManagedServer
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import RenderRequest
from wcrafter_addon.core.take_folders import numbered_folder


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


def test_takes_begun_at_once_get_numbers_of_their_own(tmp_path):
    together = threading.Barrier(8)

    def reserve(_):
        together.wait()
        with numbered_folder(tmp_path, "take", ()) as folder:
            return folder.name

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(reserve, range(8))) == [f"take_00{number}" for number in range(1, 9)]
