"""The scene when its shot, its footage or its operators change under it."""

import shutil
from dataclasses import replace

import bpy
import numpy as np
import pytest

from tests.blender.scenes import BOXES, add_plane, files_in, key, live, read_picture, write_frame
from tests.synthetic import camera_at, make_shot
from wcrafter_addon.blender import api, command
from wcrafter_addon.blender.scene.obstacles import obstacle_reader
from wcrafter_addon.blender.scene.placement import shot_of
from wcrafter_addon.blender.scene.takes import find_take
from wcrafter_addon.blender.session import SESSION
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.field.stack import OPERATORS, operator
from wcrafter_addon.core.shot import Report, open_shot
from wcrafter_server.media import open_footage, open_output
from wcrafter_server.solve.adjusting import adjust_shot


def still():
    return read_picture(api.render(engine="physical", frames="2")["output"])


def test_a_take_follows_an_adjusted_shot_unless_the_scene_has_corrected_it_too(scene, shot):
    scene.frame_start = 2
    adjusted = adjust_shot(shot, camera_height=4)
    manifest = api.render(engine="physical", frames="2")
    assert manifest["shot"]["solver_to_world"] == pytest.approx(adjusted.solver_to_world)
    assert (scene.camera.location.z, scene.frame_start) == (pytest.approx(4), 2)

    api.adjust_shot(camera_height=5)
    adjust_shot(adjusted, camera_height=6)
    with pytest.raises(RuntimeError, match="Reload it"):
        bpy.ops.wcrafter.render_take()
    bpy.ops.wcrafter.reload_shot()
    assert shot_of(scene).cameras[0].position[2] == pytest.approx(6)


def test_two_locked_off_shots_of_one_size_are_told_apart(empty, project):
    first, second = (make_shot(project / str(n), [camera_at()] * 3, BOXES[:n]) for n in (0, 1))
    api.open_shot(first.folder)
    empty.wcrafter.shot.ground.location.z = -1
    api.open_shot(second.folder)
    assert empty.wcrafter.shot.ground.location.z == 0
    shutil.rmtree(second.folder)
    first.folder.rename(second.folder)
    with pytest.raises(WCrafterError, match="has changed"):
        shot_of(empty)


def test_restoring_brings_back_the_takes_shot_or_says_that_it_cannot(empty, shot, project):
    replace(shot, report=Report("classical", "guessed")).save()
    api.open_shot(shot.folder)
    first = still()
    api.adjust_shot(horizon=(0.5, 0.7))
    assert shot_of(empty).folder != shot.folder
    assert not np.array_equal(still(), first)

    assert api.restore_take(1) == []
    assert shot_of(empty).folder == shot.folder
    assert np.array_equal(still(), first)

    adjust_shot(open_shot(shot.folder), camera_height=9)
    assert api.restore_take(1) == []
    assert shot_of(empty).cameras[0].position[2] == pytest.approx(1.6)

    shutil.rmtree(find_take(empty, 2).manifest["shot"]["folder"])
    (warning,) = api.restore_take(2)
    assert "is gone or has changed" in warning


def test_the_servers_error_is_worded_here_and_comes_with_its_button(scene, project):
    write_frame(project / "plate/plate.0003.png", np.zeros((90, 160, 3)))
    with pytest.raises(RuntimeError, match=r"Frame 3 of .* Import it again"):
        bpy.ops.wcrafter.render_take()
    assert SESSION.problem.operator == "wcrafter.import_footage"


def test_a_shot_made_here_over_a_movie_knows_that_movie(empty, shot, project):
    def film(frames):
        plate = open_footage(shot.footage)
        with open_output(project / "plate.mp4", plate, frames, overwrite=True) as movie:
            for frame in plate.read(frames):
                movie.write(*frame)

    film(range(1, 4))
    add_plane((0, 0, 0), 100)
    bpy.ops.object.camera_add(location=(0, 0, 2), rotation=(1.4, 0, 0))
    empty.camera, empty.active_clip = bpy.context.object, bpy.data.movieclips.load(str(project / "plate.mp4"))
    made = api.shot_from_scene(project / "made", frames="1-3")
    adjust_shot(made, camera_height=3)
    assert api.render(engine="physical", frames="2")["shot"]["solver_to_world"][0][0] == pytest.approx(1.5)
    film(range(5, 8))
    with pytest.raises(WCrafterError, match="not what its shot was made from"):
        still()


def test_a_version_of_a_matte_is_a_still(scene, shot, project):
    for version in (1, 2):
        write_frame(project / f"matte_v{version}.png", np.full((4, 4, 3), version - 1.0))
    scene.wcrafter.matte.images = str(project / "matte_v2.png")
    with obstacle_reader(scene, shot) as obstacles:
        assert [obstacles(frame).matte.min() for frame in (1, 8)] == [1, 1]


def test_the_live_particles_follow_a_redefined_operator(scene, monkeypatch):
    scene.frame_set(2)
    before = live(scene, "velocity")[:, 0].mean()
    monkeypatch.setitem(OPERATORS, "wind", OPERATORS["wind"])  # so that it is put back

    @operator
    def wind(particles, step):
        particles.acceleration[0] -= 30

    scene.frame_set(2)
    assert live(scene, "velocity")[:, 0].mean() < 0 < before


def test_the_scenes_own_keys_that_miss_the_shot_are_pointed_out(scene, tmp_path):
    key(scene, "wcrafter.fog", {1001: 0.0, 1048: 1.0})
    (warning,) = api.render_passes(tmp_path / "a", frames="1")
    assert warning.startswith("The keys of fog are at frames 1001-1048")
    assert api.render_passes(tmp_path / "b", frames="1", settings={"fog": 0.5}) == []


def test_saving_never_replaces_the_footage(scene, project, capsys, monkeypatch):
    monkeypatch.setattr(command, "unwind_on_sigterm", lambda: None)  # this process is the tests'
    before, frames = files_in(project), [str(project / f"plate/plate.000{number}.png") for number in (1, 5)]
    assert command.main(["solve", frames[0], "--save", frames[1], "--overwrite"]) == 1
    assert "is the footage itself" in capsys.readouterr().err
    with pytest.raises(WCrafterError, match="is the footage itself"):
        api.save_preset(frames[1])
    assert files_in(project) == before
