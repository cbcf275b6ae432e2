"""Saving, moving, undoing, sharing a file between scenes, and going away again."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import bpy
import numpy as np
import pytest

from tests.blender.scenes import files_in, filmed_shot, key, live, write_frame
from tests.conftest import ROOT
from wcrafter_addon import blender as addon
from wcrafter_addon.blender import api, handlers
from wcrafter_addon.blender.scene.paths import resolved
from wcrafter_addon.blender.scene.placement import shot_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.client import Client
from wcrafter_addon.core.client.managed_server import SERVER
from wcrafter_addon.core.take_folders import read_take


def test_a_project_works_after_its_folder_has_moved(scene, project, tmp_path):
    key(scene, "wcrafter.severity", {1: 0.2, 8: 1.0})
    write_frame(project / "matte.png", np.tri(9, 16)[..., None].repeat(3, 2))
    scene.wcrafter.matte.images, scene.frame_start = str(project / "matte.png"), 7
    api.set_weather(sky_image=project / "matte.png")
    api.render(engine="physical")
    api.render_passes(tmp_path / "before")
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "first.blend"))
    (project / "scenes").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "scenes" / "snow.blend"))
    moved = project.rename(tmp_path / "moved")

    for index, file in enumerate(("first.blend", "scenes/snow.blend")):
        bpy.ops.wm.open_mainfile(filepath=str(moved / file))
        scene = bpy.context.scene
        api.render_passes(tmp_path / f"after{index}")
        assert files_in(tmp_path / f"after{index}") == files_in(tmp_path / "before")
        clips = [slot.clip or slot.image for slot in scene.camera.data.background_images]
        assert [resolved(clip.filepath).is_file() for clip in clips] == [True, True]
        assert resolved(scene.wcrafter.sky_image) == moved / "matte.png"
        api.apply_preset("fog")
        assert not scene.wcrafter.sky_image
        once = api.render(tmp_path / f"{index}.png", frames="7", settings={"sky_image": moved / "matte.png"})
        assert once["timeline"]["sky_image"] and not scene.wcrafter.sky_image
        api.restore_take(1)
        manifest = api.render(engine="physical")
        assert manifest["output"].startswith(str(moved))
        assert manifest["timeline"]["sky_image"] == str(moved / "matte.png")
    assert scene.wcrafter.takes.keys() == ["take_001", "take_002", "take_003"]


@pytest.mark.parametrize("saved_before", [False, True])
def test_saving_a_copy_elsewhere_breaks_neither_file(scene, shot, project, tmp_path, saved_before):
    if saved_before:
        bpy.ops.wm.save_as_mainfile(filepath=str(project / "snow.blend"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "copy.blend"), copy=True)
    for _ in range(2):
        assert shot_of(bpy.context.scene).folder == shot.folder
        assert resolved(bpy.context.scene.wcrafter.shot.footage.filepath).is_file()
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "copy.blend"))


def test_a_file_of_a_newer_format_is_refused(scene, tmp_path):
    assert scene.wcrafter.format_version == 2
    scene.wcrafter.format_version = 3
    for work in (lambda: api.render_passes(tmp_path), lambda: api.apply_preset("fog")):
        with pytest.raises(WCrafterError, match="newer WCrafter"):
            work()


def test_undo_takes_back_the_weather_but_no_take(scene):
    scene.frame_end = 2
    rain = live(scene)
    bpy.ops.ed.undo_push(message="Opened")
    bpy.ops.wcrafter.apply_preset(preset="blizzard")
    api.render(engine="physical")
    bpy.ops.ed.undo_push(message="Rendered")
    bpy.ops.ed.undo()

    scene = bpy.context.scene
    scene.frame_set(1)
    assert scene.wcrafter.snow == 0
    assert np.array_equal(live(scene), rain)
    assert scene.wcrafter.takes.keys() == ["take_001"]


@pytest.mark.parametrize("copied", [False, True])
def test_two_scenes_keep_their_own_shots_and_weather(scene, shot, tmp_path, copied):
    rain = live(scene)
    other = scene.copy() if copied else bpy.data.scenes.new("Other")
    api.open_shot(filmed_shot(tmp_path / "other", count=3, first_frame=101).folder, other)
    api.apply_preset("snow-heavy", scene=other)
    other.frame_set(102)
    scene.frame_set(1)

    assert live(other, "is_snow").all()
    assert np.array_equal(live(scene), rain)
    assert (shot_of(scene).frames, shot_of(other).frames) == (range(1, 9), range(101, 104))
    assert not set(scene.objects) & set(other.objects)
    assert [each.camera.data.background_images[0].clip.frame_start for each in (scene, other)] == [1, 101]


def test_disabling_leaves_no_handler_timer_thread_or_process(scene):
    api.preview()
    server = SERVER._started.process
    addon.unregister()
    try:
        lists = [each for each in bpy.app.handlers if isinstance(each, list)]
        assert not [each for called in lists for each in called if "wcrafter" in each.__module__]
        assert not bpy.app.timers.is_registered(handlers.tick)
        assert not [thread for thread in threading.enumerate() if thread.name == "wcrafter"]
        assert server.poll() is not None
        assert not Client.find()
        assert not hasattr(scene, "wcrafter")
    finally:
        addon.register()
    scene.frame_set(4)
    assert len(live(scene))


def test_enabling_imports_neither_numpy_nor_requests_and_a_script_may_end_with_it_enabled():
    script = """
import sys, bpy
loaded = set(sys.modules)
from wcrafter_addon import blender
blender.register()
print("Imported:", sorted({"numpy", "requests"} & set(sys.modules) - loaded))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=60
    )
    assert "Imported: []" in done.stdout, done.stderr
    assert done.returncode == 0


def test_a_file_saved_by_the_first_release_opens_whole(empty, tmp_path):
    film = shutil.copytree(ROOT / "tests/released/0.1.0", tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(film / "snow.blend"))
    scene, take = bpy.context.scene, read_take(film / "snow_takes/take_001")
    settings, shot = scene.wcrafter, shot_of(scene)
    assert (settings.format_version, settings.shot.content) == (2, shot.content)
    assert (settings.seed, settings.look.note, settings.takes.keys()) == (3, "dusk", ["take_001"])
    assert (shot.folder, shot.cameras[0].position[2]) == (film / "plate.shot", pytest.approx(2.5))
    assert resolved(settings.shot.footage.filepath).is_file()

    def is_as_it_was():
        again = api.render()
        controls = take.manifest["timeline"]["controls"].items() <= again["timeline"]["controls"].items()
        return controls and np.allclose(
            again["shot"]["solver_to_world"], take.manifest["shot"]["solver_to_world"]
        )

    assert is_as_it_was()
    api.apply_preset("storm", keep_animation=False)
    api.adjust_shot(horizon=(0.4, 0.6))
    assert not is_as_it_was()
    assert api.restore_take(1) == []
    assert is_as_it_was()


def test_a_second_import_lists_only_its_own_takes(scene, shot, project):
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "both.blend"))
    first = api.render(engine="physical", frames="1")["output"]
    api.open_shot(filmed_shot(project / "reverse", count=2).folder)
    assert not scene.wcrafter.takes
    scene.wcrafter.match, scene.wcrafter.shot.heading = str(Path(first).parent), 180
    second = api.render(engine="physical", frames="1")
    assert scene.wcrafter.takes.keys() == ["take_002"]
    assert (second["timeline"]["heading"], second["timeline"]["match"]) == (180, second["match"])
    api.open_shot(shot.folder)
    assert scene.wcrafter.takes.keys() == ["take_001"]
    assert scene.wcrafter.shot.heading == 0
