"""A shot opened as a scene, and corrected there."""

import json
from dataclasses import replace
from fractions import Fraction

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from tests.blender.scenes import BOXES, filmed_shot, key, live, read_picture, write_frame
from tests.synthetic import camera_at, make_shot, trace_depth
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.cameras import read_camera
from wcrafter_addon.blender.scene.corrections import measures
from wcrafter_addon.blender.scene.placement import shot_of
from wcrafter_addon.blender.session import SESSION
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.client.managed_server import SERVER
from wcrafter_addon.core.shot import Report
from wcrafter_addon.core.shot.gravity import pitch_and_roll
from wcrafter_addon.core.shot.levelling import unsure


def lens(camera, zoom=1.0, stretch=1.0, shift=(0, 0)):
    intrinsics = camera.intrinsics.copy()
    intrinsics[[0, 1], [0, 1]] *= zoom, zoom * stretch
    intrinsics[:2, 2] += shift
    return replace(camera, intrinsics=intrinsics)


def worst_pixel_error(scene, shot):
    """Between Blender's own projection and the shot's, over points that fill the view."""
    errors = []
    for frame in shot.frames:
        scene.frame_set(frame)
        camera = shot.camera(frame)
        points = camera.unproject(np.linspace(0.5, 80, 20, dtype=np.float32).reshape(4, 5)).reshape(-1, 3)
        seen = np.array([world_to_camera_view(scene, scene.camera, Vector(point))[:2] for point in points])
        pixels = np.column_stack([seen[:, 0], 1 - seen[:, 1]]) * shot.size
        errors.append(np.abs(pixels - camera.project(points)[0]).max())
    return max(errors)


@pytest.mark.parametrize(
    ("size", "lens_at"),
    [
        ((1920, 1080), lambda index: {}),
        ((1080, 1920), lambda index: {"shift": (40, -90)}),
        ((1920, 1080), lambda index: {"stretch": 1.33, "shift": (-150, 70)}),
        ((1080, 1920), lambda index: {"stretch": 0.8, "shift": (30, 200)}),
        ((3840, 2160), lambda index: {"zoom": 1 + index, "shift": (9 * index, -5 * index)}),
    ],
    ids=["plain", "portrait off-centre", "tall focal", "portrait wide focal", "zoom"],
)
def test_blenders_camera_agrees_with_the_shot_within_a_tenth_of_a_pixel(empty, tmp_path, size, lens_at):
    cameras = [
        lens(camera_at((index, 2 * index, 1.6), 100 * index, -8, 25 * index, size), **lens_at(index))
        for index in range(4)
    ]
    small = make_shot(tmp_path / "shot", [camera.resized((32, 32)) for camera in cameras], first_frame=1001)
    stored = dict(np.load(small.folder / "cameras.npz"))
    np.savez(small.folder / "cameras.npz", **{**stored, "intrinsics": [each.intrinsics for each in cameras]})
    replace(small, size=size).save()

    shot = api.open_shot(small.folder)
    assert worst_pixel_error(empty, shot) < 0.1
    read_back = read_camera(empty, empty.camera, size)
    assert read_back.intrinsics == pytest.approx(shot.cameras[-1].intrinsics, abs=0.02)
    assert read_back.world_to_camera == pytest.approx(shot.cameras[-1].world_to_camera, abs=1e-5)


def test_distorted_footage_is_straightened_onto_blenders_camera(empty, project):
    lens_terms = np.array([-0.2, 0.05, 0.02, -0.03, 0, 0, 0, 0])
    camera = replace(lens(camera_at(size=(320, 180)), shift=(12, -7)), distortion=lens_terms)
    point = np.array([4.0, 10, 3.6])
    offsets = np.stack(np.meshgrid(np.arange(320), np.arange(180)), -1) + 0.5 - camera.project(point)[0]
    write_frame(project / "dot.png", np.exp(-(offsets**2).sum(-1) / 8)[..., None].repeat(3, 2))
    api.open_shot(make_shot(project / "shot", [camera], footage=project / "dot.png").folder)

    (slot,) = empty.camera.data.background_images
    editor = empty.sequence_editor_create()
    strip = (editor.strips if hasattr(editor, "strips") else editor.sequences).new_clip(
        "Dot", slot.clip, 1, 1
    )
    strip.undistort, empty.render.filepath = slot.clip_user.use_render_undistorted, str(project / "seen.png")
    bpy.ops.render.render(write_still=True)
    rows, columns = np.nonzero(read_picture(project / "seen.png")[..., 0] > 0.3)
    x, y, _ = world_to_camera_view(empty, empty.camera, Vector(point))
    assert np.abs(camera.project(point)[0] - (x * 320, 180 - y * 180)).max() > 5
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((x * 320, 180 - y * 180), abs=0.3)


def test_the_scene_takes_the_shots_frames_rate_footage_and_points(empty, project):
    shot = replace(filmed_shot(project, first_frame=1001), fps=Fraction(30000, 1001))
    shot.save()
    bpy.ops.wcrafter.open_shot(filepath=str(shot.folder / "shot.json"))

    render, stored = empty.render, empty.wcrafter.shot
    assert (empty.frame_start, empty.frame_end, empty.frame_current) == (1001, 1008, 1001)
    assert (render.resolution_x, render.resolution_y, render.fps) == (160, 90, 30)
    assert render.fps_base == pytest.approx(1.001)
    assert empty.view_settings.view_transform == "Standard"
    (slot,) = empty.camera.data.background_images
    assert (slot.clip.frame_start, slot.clip.frame_duration, slot.display_depth) == (1001, 8, "BACK")
    assert len(stored.cloud.data.vertices) == len(shot.cloud().points)
    drawn = stored.cloud.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert drawn.polygons
    assert drawn.color_attributes.active_color.data[9].color_srgb[0] == pytest.approx(128 / 255, abs=1e-3)


def test_reloading_keeps_the_weather_and_brings_back_what_was_deleted(scene):
    key(scene, "wcrafter.severity", {1: 0.1, 8: 0.9})
    scene.wcrafter.shot.ground.location.z = 0.25
    names = set(scene.objects.keys())
    bpy.data.objects.remove(scene.wcrafter.shot.particles)
    scene.wcrafter.shot.collection.objects.unlink(scene.camera)

    bpy.ops.wcrafter.reload_shot()
    scene.frame_set(8)
    assert len(scene.objects) == len(names)
    assert scene.wcrafter.severity == pytest.approx(0.9)
    assert scene.wcrafter.shot.ground.location.z == 0.25
    assert len(live(scene))
    assert len(scene.camera.data.background_images) == 1


def test_the_ground_object_corrects_gravity_and_scale(scene):
    api.set_weather(wind_speed=0, turbulence=0)
    ground = scene.wcrafter.shot.ground
    ground.rotation_euler.y, ground.scale, ground.location.z = np.radians(20), (0.5, 0.5, 0.5), -0.4
    scene.frame_set(2)

    corrected = shot_of(scene)
    assert abs(pitch_and_roll(corrected.cameras[0])[1]) == pytest.approx(20, abs=0.1)
    assert corrected.cameras[0].position[2] == pytest.approx(2 * 2.0 * np.cos(np.radians(20)), abs=1e-4)
    fall = scene.wcrafter.shot.particles.matrix_world.to_3x3() @ Vector(live(scene, "velocity").mean(0))
    assert np.degrees(fall.angle((0, 0, -1))) == pytest.approx(20, abs=0.5)

    bpy.ops.wcrafter.level_to_ground()
    assert shot_of(scene).solver_to_world == pytest.approx(corrected.solver_to_world, abs=1e-5)
    assert np.array(ground.matrix_world) == pytest.approx(np.eye(4))
    assert worst_pixel_error(scene, corrected) < 0.1


def test_height_horizon_and_up_are_set_without_touching_the_shots_files(scene, shot):
    index = (shot.folder / "shot.json").read_bytes()
    bpy.ops.wcrafter.set_camera_height(height=4)
    bpy.ops.wcrafter.set_horizon(left=0.4, right=0.7)
    now = measures(scene)
    assert (now["height"], now["left"], now["right"]) == pytest.approx((4, 0.4, 0.7), abs=1e-4)
    assert worst_pixel_error(scene, shot_of(scene)) < 0.1

    true_up = scene.wcrafter.shot.rig.matrix_world.to_3x3() @ Vector((0, 0, 1))
    bpy.ops.wcrafter.set_up(up=true_up)
    assert pitch_and_roll(shot_of(scene).cameras[0]) == pytest.approx((-5, 0), abs=0.01)
    assert (shot.folder / "shot.json").read_bytes() == index


def test_another_focal_length_is_a_new_shot_that_keeps_every_point_on_its_pixel(scene, shot):
    scene.frame_start = 3
    bpy.ops.wcrafter.set_focal_length(focal_mm=50)
    made = shot_of(scene)
    assert (scene.camera.data.lens, scene.frame_start) == (pytest.approx(50), 3)
    assert made.folder != shot.folder
    pixels = [each.cameras[-1].project(each.cloud().points[::50])[0] for each in (shot, made)]
    assert np.median(np.abs(pixels[0] - pixels[1])) < 0.1
    assert worst_pixel_error(scene, made) < 0.1


def test_guessed_depth_is_laid_again_under_a_new_horizon(empty, shot):
    replace(shot, report=Report("classical", "guessed", warnings=[unsure("Unsure.")])).save()
    api.open_shot(shot.folder)
    assert "Shot > Correct" in empty.wcrafter.shot.warnings
    api.adjust_shot(horizon=(0.5, 0.7))
    made = shot_of(empty)
    depth = made.geometry(1).depth
    assert np.abs(made.camera(1).unproject(np.minimum(depth, 1e3))[-20:, :, 2]).max() < 0.01
    assert not empty.wcrafter.shot.warnings


def test_a_depth_anything_file_opens_with_no_server(empty, shot, project, monkeypatch):
    monkeypatch.setattr(SERVER, "connect", None)
    cameras = [camera.resized((80, 45)) for camera in shot.cameras]
    arrays = {
        "depth": np.array([trace_depth(camera, BOXES).clip(0, 300) for camera in cameras]),
        "intrinsics": np.array([camera.intrinsics for camera in cameras], np.float32),
        "extrinsics": np.array([camera.world_to_camera[:3] for camera in cameras], np.float32),
    }
    np.savez(project / "results.npz", **arrays)
    np.savez(project / "every_other.npz", **{name: array[::2] for name, array in arrays.items()})
    one_frame = str(project / "plate" / "plate.0003.png")

    with pytest.raises(RuntimeError, match=r"has 4 frames but plate\.####\.png has 8.*--fps 1000"):
        bpy.ops.wcrafter.import_npz(filepath=str(project / "every_other.npz"), footage=one_frame)
    bpy.ops.wcrafter.import_npz(filepath=str(project / "results.npz"), footage=one_frame, metric=True)
    imported = shot_of(empty)
    assert (imported.size, imported.frames, imported.footage) == (shot.size, shot.frames, shot.footage)
    assert imported.cameras[-1].world_to_camera == pytest.approx(shot.cameras[-1].world_to_camera, abs=0.02)
    assert worst_pixel_error(empty, imported) < 0.1


def test_a_shot_that_is_gone_or_solved_anew_says_so_and_offers_the_button(scene, shot, project):
    shot.folder.rename(project / "elsewhere")
    scene.frame_set(3)
    assert SESSION.scene_problems[scene.session_uid].operator == "wcrafter.open_shot"
    assert not len(live(scene))

    make_shot(shot.folder, [camera_at(yaw=10)] * 8)
    with pytest.raises(RuntimeError, match="has changed since it was opened"):
        bpy.ops.wcrafter.render_passes(directory=str(project / "passes"))
    assert SESSION.problem.operator == "wcrafter.reload_shot"
    bpy.ops.wcrafter.reload_shot()
    assert not SESSION.scene_problems
    assert len(live(scene))


def test_what_is_no_shot_leaves_the_scene_as_it_was(empty, shot):
    with pytest.raises(WCrafterError, match="There is no shot"):
        api.open_shot(shot.folder.parent)
    (shot.folder / "cloud.npz").write_text(json.dumps("damaged"))
    with pytest.raises(WCrafterError, match="damaged"):
        api.open_shot(shot.folder)
    assert not empty.objects
    assert not empty.wcrafter.shot.path


def test_the_points_start_hidden_and_a_second_shot_renames_the_collection(scene, project):
    stored = scene.wcrafter.shot
    assert (stored.cloud.hide_viewport, stored.collection.name) == (True, "WCrafter shot")
    stored.cloud.hide_viewport = False
    api.open_shot(filmed_shot(project / "second", count=2).folder.rename(project / "second/other"))
    assert (stored.cloud.hide_viewport, stored.collection.name) == (False, "WCrafter other")
