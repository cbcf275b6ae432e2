"""A shot from the artist's own camera and geometry."""

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests.blender.scenes import add_plane, key, live, read_picture
from tests.synthetic import trace_depth
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.placement import shot_of
from wcrafter_addon.core.base.errors import WCrafterError

BOX = (-3, 7, 0), (-1, 9, 2)


@pytest.fixture
def staged(empty):
    """A floor, a box, a box that moves, one that no render shows, and a camera that travels."""
    add_plane((0, 0, 0), 6000)
    bpy.ops.mesh.primitive_cube_add(location=(-2, 8, 1))
    bpy.ops.mesh.primitive_cube_add(size=1, location=(2, 6, 0.5))
    key(bpy.context.object, "location", {1: (2, 6, 0.5), 3: (1, 6, 0.5)})
    bpy.ops.mesh.primitive_cube_add(location=(0, 4, 1))
    bpy.context.object.hide_render = True
    bpy.ops.object.camera_add(rotation=(np.radians(84), 0.1, 0))
    empty.camera = bpy.context.object
    empty.camera.data.lens = 28
    key(empty.camera, "location", {1: (0, 0, 1.5), 3: (0.2, 1.5, 1.2)})
    empty.render.resolution_x, empty.render.resolution_y, empty.frame_end = 160, 90, 3
    empty.render.film_transparent = True
    empty.render.engine, empty.cycles.samples, empty.cycles.use_denoising = "CYCLES", 1, False
    return empty


@pytest.fixture
def clip(staged, shot):
    staged.active_clip = bpy.data.movieclips.load(str(shot.footage).replace("####", "0001"))
    return staged.active_clip


def test_over_its_own_render_the_depth_is_true_and_the_scene_stays_the_artists(staged, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cg.blend"))
    camera, look = staged.camera, staged.view_settings.view_transform
    bpy.ops.wcrafter.shot_from_scene()

    shot = shot_of(staged)
    assert (shot.folder.parent, shot.frames, shot.report.depth_source) == (tmp_path, range(1, 4), "blender")
    geometry = shot.geometry(3)
    truth = trace_depth(shot.camera(3), [BOX, ((0.5, 5.5, 0), (1.5, 6.5, 1))])
    assert np.isclose(geometry.depth, truth, rtol=1e-3).mean() > 0.99
    assert np.array_equal(geometry.moving, truth < trace_depth(shot.camera(3), [BOX]))
    assert (staged.camera, staged.view_settings.view_transform) == (camera, look)
    assert (staged.render.engine, len(bpy.data.scenes)) == ("CYCLES", 1)
    assert len(live(staged))
    for frame in shot.frames:
        solid = read_picture(str(shot.footage).replace("####", f"{frame:04d}"))[..., 3] > 0.5
        mismatches = [(solid == shot.geometry(other).sky).sum() for other in shot.frames]
        assert np.argmin(mismatches) == frame - 1
    assert read_picture(api.render(engine="physical", frames="2")["output"]).shape == (90, 160, 4)


@pytest.mark.parametrize(("fit", "aspect"), [("AUTO", 1), ("VERTICAL", 1.5), ("AUTO", 2)])
def test_over_footage_the_shots_camera_is_blenders(staged, clip, shot, tmp_path, fit, aspect):
    lens = staged.camera.data
    lens.sensor_fit, lens.shift_x, lens.shift_y, staged.render.pixel_aspect_y = fit, 0.1, -0.07, aspect
    key(lens, "lens", {1: 28, 3: 50})
    made = api.shot_from_scene(tmp_path / "made")

    assert made.footage == shot.footage
    for frame in made.frames:
        staged.frame_set(frame)
        x, y, _ = world_to_camera_view(staged, staged.camera, Vector(BOX[1]))
        assert made.camera(frame).project(np.array(BOX[1]))[0] == pytest.approx(
            (x * 160, 90 - y * 90), abs=0.01
        )


def test_units_the_floors_height_and_a_tracked_lens_are_kept(staged, clip, tmp_path):
    staged.unit_settings.scale_length = 0.5
    staged.objects["Plane"].location.z = -2
    clip.tracking.camera.k1 = -0.1
    api.shot_from_scene(tmp_path / "made")
    first = shot_of(staged).cameras[0]
    assert first.position[2] == pytest.approx(1.75, abs=0.04)
    assert first.distortion[0] == pytest.approx(-0.1)


def test_a_clip_that_is_out_of_step_or_too_short_is_refused(staged, clip, tmp_path):
    with pytest.raises(WCrafterError, match="its clip has 1-8"):
        api.shot_from_scene(tmp_path / "made", frames="1-9")
    clip.frame_start = 2
    with pytest.raises(WCrafterError, match="Start Frame to 1"):
        api.shot_from_scene(tmp_path / "made")
    assert not (tmp_path / "made").exists()
