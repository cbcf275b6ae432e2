"""Controls, their animation, presets, the stack, and the live particles."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from tests.blender.scenes import files_in, key, live, read_picture
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.timeline import sample_timeline
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.field.simulation import ParticleField
from wcrafter_addon.core.pass_files import write_pass_images
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import DEFAULT_PRESET, load_preset, preset_names
from wcrafter_addon.core.weather.controls import CONTROLS
from wcrafter_addon.core.weather.timeline import DEFAULT_STACK

FRAMES = range(1, 9)


def as_blender_plays_it(scene, name):
    values = []
    for frame in FRAMES:
        scene.frame_set(frame)
        values.append(float(getattr(scene.wcrafter, name)))
    return values


def test_a_new_scene_is_the_default_preset_and_every_preset_arrives_exactly(empty):
    assert sample_timeline(empty, FRAMES).to_json() == load_preset(DEFAULT_PRESET).timeline(FRAMES).to_json()
    for name in preset_names():
        bpy.ops.wcrafter.apply_preset(preset=name)
        assert sample_timeline(empty, FRAMES).to_json() == load_preset(name).timeline(FRAMES).to_json()


def test_every_control_takes_keyframes(empty):
    for name, control in CONTROLS.items():
        kind = bool if control.unit == "switch" else float
        key(empty, f"wcrafter.{name}", {2: kind(control.minimum), 7: kind(control.maximum)})
        assert empty.wcrafter.bl_rna.properties[name].description == control.tooltip
    values = sample_timeline(empty, FRAMES).values
    for name, control in CONTROLS.items():
        assert values[name] == pytest.approx(as_blender_plays_it(empty, name), rel=1e-6)
        assert (values[name][0], values[name][-1]) == (control.minimum, control.maximum)


@pytest.mark.parametrize("in_place", [False, True])
def test_drivers_and_nla_strips_count_and_the_playhead_stays(scene, in_place):
    key(scene, "wcrafter.severity", {1: 0.0, 4: 1.0})
    animation = scene.animation_data
    animation.nla_tracks.new().strips.new("Squall", 4, animation.action)
    animation.action = None
    lever = bpy.data.objects.new("Lever", None)
    scene.collection.objects.link(lever)
    key(lever, "location", {1: (0, 0, 0), 8: (7, 0, 0)})
    driver = scene.driver_add("wcrafter.wind_speed").driver
    variable = driver.variables.new()
    variable.type, variable.targets[0].id, driver.expression = "TRANSFORMS", lever, "var + frame"

    scene.frame_set(3)
    values = sample_timeline(scene, FRAMES, in_place).values
    assert (scene.frame_current, len(bpy.data.scenes)) == (3, 1)
    assert values["wind_speed"][[0, -1]].tolist() == [1, 15]
    assert values["severity"][[3, 6]].tolist() == [0, 1]
    for name in ("severity", "wind_speed"):
        assert values[name] == pytest.approx(as_blender_plays_it(scene, name), rel=1e-6)


def test_a_broken_driver_is_an_error_not_a_stale_value(scene, tmp_path):
    driver = scene.driver_add("wcrafter.severity").driver
    driver.variables.new()  # with no target
    driver.expression = "var"
    with pytest.raises(WCrafterError, match="driver on severity"):
        api.render_passes(tmp_path / "passes")


def test_an_object_aims_the_wind(scene):
    api.set_weather(wind_speed=8, gusts=0, turbulence=0, wind_direction=30)
    bpy.ops.wcrafter.add_wind_arrow()
    assert sample_timeline(scene, FRAMES).values["wind_direction"] == pytest.approx(30, abs=1e-3)

    key(scene.wcrafter.wind_object, "rotation_euler", {1: (0, np.pi / 2, np.pi / 2), 8: (0, np.pi / 2, 3.0)})
    assert sample_timeline(scene, FRAMES).values["wind_direction"][[0, -1]] == pytest.approx(
        [90, 171.887], abs=1e-2
    )
    scene.frame_set(1)
    assert np.median(live(scene, "velocity"), axis=0)[:2] == pytest.approx([0, 8], abs=0.1)


def test_the_passes_are_those_of_the_same_preset_anywhere_else(scene, shot, tmp_path):
    bpy.ops.wcrafter.apply_preset(preset="sleet")
    scene.wcrafter.seed, scene.frame_start = 5, 7
    bpy.ops.wcrafter.render_passes(directory=str(tmp_path / "blender"))
    timeline = load_preset("sleet").timeline(shot.frames, seed=5)
    write_pass_images(simulate_passes(shot, timeline, range(7, 9)), tmp_path / "core")
    assert len(files_in(tmp_path / "core")) == 6
    assert files_in(tmp_path / "blender") == files_in(tmp_path / "core")
    with pytest.raises(RuntimeError, match="already exists"):
        bpy.ops.wcrafter.render_passes(directory=str(tmp_path / "blender"))


def test_a_preset_keeps_the_artists_keys_and_a_saved_one_carries_them(scene, tmp_path):
    key(scene, "wcrafter.wind_speed", {1: 0.0, 6: 12.0})
    assert api.apply_preset("snow-heavy") == ["wind_speed"]
    scene.wcrafter.stack["flutter"].enabled = False
    before = sample_timeline(scene, FRAMES)
    assert (before.at(6).wind_speed, before.at(6).snow) == (12, 1)

    bpy.ops.wcrafter.save_preset(filepath=str(tmp_path / "mine"))
    bpy.ops.wcrafter.apply_preset(preset="clear", keep_animation=False)
    assert sample_timeline(scene, FRAMES).to_json() == load_preset("clear").timeline(FRAMES).to_json()
    bpy.ops.wcrafter.load_preset(filepath=str(tmp_path / "mine.toml"))
    assert sample_timeline(scene, FRAMES).to_json() == before.to_json()
    with pytest.raises(RuntimeError, match="neither a file nor a preset"):
        bpy.ops.wcrafter.apply_preset(preset="hail")


def test_the_stack_is_added_to_muted_and_reordered(scene):
    settings = scene.wcrafter
    assert sample_timeline(scene, FRAMES).stack == DEFAULT_STACK
    settings.stack_index = settings.stack.find("wind")
    bpy.ops.wcrafter.edit_stack(action="UP")
    bpy.ops.wcrafter.add_step(name="turbulence")
    settings.stack["drag"].enabled = False
    settings.stack_index = settings.stack.find("splash")
    bpy.ops.wcrafter.edit_stack(action="REMOVE")
    expected = "emit", "wind", "turbulence", "gravity", "turbulence", "flutter", "integrate", "collide"
    assert sample_timeline(scene, FRAMES).stack == expected

    settings.stack["emit"].enabled = False
    scene.frame_set(2)
    assert not len(live(scene))
    bpy.ops.wcrafter.edit_stack(action="RESET")
    assert sample_timeline(scene, FRAMES).stack == DEFAULT_STACK


def test_the_live_particles_are_the_fields_in_any_order_and_follow_an_edit(scene, shot):
    timeline = load_preset(DEFAULT_PRESET).timeline(shot.frames)
    scene.wcrafter.viewport_density = 0.25
    thinned = replace(timeline, values={**timeline.values, "density": timeline.values["density"] * 0.25})
    for frame in (6, 2, 3):
        scene.frame_set(frame)
        expected = ParticleField(shot, thinned).at(frame)
        pixels, depths = shot.camera(frame).project(expected.position.T)
        in_view = (depths > 0) & ((pixels >= 0) & (pixels < shot.size)).all(axis=1)
        columns, rows = (pixels * in_view[:, None]).astype(int).T
        is_behind = in_view & (depths >= 1.05 * shot.geometry(frame).depth[rows, columns])
        assert is_behind.any()
        expected = expected.select(~is_behind & ~(in_view & (depths <= 0.3)))
        assert np.array_equal(live(scene), expected.position.T)
        assert np.array_equal(live(scene, "diameter_mm"), expected.diameter_mm)
    assert len(set(live(scene, "id"))) == len(expected)

    scene.wcrafter.snow = 1
    drawn = scene.wcrafter.shot.particles.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert live(scene, "is_snow").all()
    assert len(drawn.vertices) == 12 * len(live(scene))
    assert {"opacity", "velocity", "is_snow"} <= set(drawn.attributes.keys())


def test_cycles_renders_all_the_particles_behind_the_artists_objects(scene, tmp_path):
    api.apply_preset("snow-heavy")
    api.set_weather(severity={1: 0, 2: 1}, particle_size=4)
    scene.wcrafter.viewport_density = 0
    bpy.ops.mesh.primitive_cube_add(size=1, location=(-0.5, 0.6, 1.6))
    bpy.context.object.is_holdout = True
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
    scene.render.film_transparent, scene.render.filepath, scene.frame_end = True, str(tmp_path / "#"), 2
    bpy.ops.render.render(animation=True)

    clear, snowing = (read_picture(tmp_path / f"{frame}.png")[..., 3] for frame in (1, 2))
    assert not clear.any()
    assert (snowing[:, 85:] > 0).mean() > 0.02
    assert not snowing[:, :75].any()
