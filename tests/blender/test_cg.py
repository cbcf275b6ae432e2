"""CG, shapes and lamps, from Blender's objects to a take."""

import math

import bpy
import numpy as np
import pytest

from tests.blender.scenes import key, read_picture
from tests.synthetic import trace_depth
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.baking import scene_passes
from wcrafter_addon.core.passes.lamps import scattered


def red_cube(location, size=1):
    bpy.ops.mesh.primitive_cube_add(size=size, location=location)
    cube = bpy.context.object
    cube.active_material = bpy.data.materials.new("Red")
    cube.active_material.use_nodes = True
    cube.active_material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = 0.8, 0, 0, 1
    return cube


def red_in(file):
    picture = read_picture(file)
    return picture[..., 0] > 1.8 * picture[..., 1]


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def expected(shot, frame, centre, size):
    corners = np.subtract(centre, size / 2), np.add(centre, size / 2)
    return trace_depth(shot.camera(frame), [corners], ground=False) < shot.geometry(frame).depth


def test_a_keyed_cube_goes_behind_the_footages_wall_and_the_scene_is_left_as_it_was(scene, shot):
    cube = red_cube((0, 0, 0), 3)
    key(cube, "location", {1: (1, 9, 1.5), 8: (-2.5, 13, 1.5)})
    api.add_cg(cube)
    scene.camera.data.lens *= 2  # which no take goes by
    before = [len(each) for each in (bpy.data.objects, bpy.data.scenes, bpy.data.worlds, bpy.data.actions)]
    take = api.render(engine="physical", preset="clear")
    for frame, centre in ((1, (1, 9, 1.5)), (8, (-2.5, 13, 1.5))):
        assert (
            overlap(red_in(take["output"].replace("####", f"{frame:04d}")), expected(shot, frame, centre, 3))
            > 0.85
        )
    assert not take["warnings"]
    assert [
        len(each) for each in (bpy.data.objects, bpy.data.scenes, bpy.data.worlds, bpy.data.actions)
    ] == before


def test_cg_stays_where_the_artist_sees_it_after_a_correction_a_move_and_a_restore(scene, shot, project):
    api.add_cg(red_cube((1, 6, 0.8), 1.6))
    api.apply_preset("clear")
    scene.wcrafter.shot.ground.scale, scene.wcrafter.shot.ground.rotation_euler.z = (2, 2, 2), 1
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "statue.blend"))
    wanted = expected(shot, 1, (1, 6, 0.8), 1.6)
    bpy.ops.wm.open_mainfile(filepath=str(project.rename(project.with_name("moved")) / "statue.blend"))
    assert overlap(red_in(api.render(engine="physical", frames="1")["output"]), wanted) > 0.9
    bpy.context.scene.wcrafter.cg = None
    assert not red_in(api.preview()).any()
    api.restore_take()
    assert overlap(red_in(api.preview()), wanted) > 0.9


def test_a_take_names_the_objects_that_it_leaves_out(scene):
    for name in ("Statue", "Hidden", "Proxy"):
        red_cube((0, 6, 0.5)).name = name
    bpy.data.objects["Hidden"].hide_render = True
    api.add_cg(bpy.data.objects["Proxy"], shapes=True)
    take = api.render(engine="physical", frames="1", preset="clear")
    assert [each.partition(".")[0] for each in take["warnings"]] == ["The take leaves out Statue"]
    assert not red_in(take["output"]).any()


@pytest.mark.parametrize("kind", ["POINT", "SPOT", "AREA", "SUN"])
def test_a_lamp_is_as_bright_on_a_flake_as_cycles_makes_it_on_a_wall(scene, shot, kind):
    bpy.ops.mesh.primitive_plane_add(size=1, location=(0, 5, 1.16), rotation=(math.pi / 2, 0, 0))
    wall = bpy.context.object
    wall.active_material = bpy.data.materials.new("White")
    wall.active_material.use_nodes = True
    surface = wall.active_material.node_tree.nodes["Principled BSDF"].inputs
    surface["Base Color"].default_value, surface["Specular IOR Level"].default_value = (1, 1, 1, 1), 0
    bpy.ops.object.light_add(type=kind, location=(0, -3, 1.16), rotation=(math.pi / 2, 0, 0))
    lamp = bpy.context.object
    lamp.data.energy, lamp.data.color = 1 if kind == "SUN" else 500, (1, 0.5, 0.25)
    api.add_cg(wall, lamp)
    scene.wcrafter.cg_light = "WORLD"
    with scene_passes(scene, range(1, 2), with_cg=True) as passes:
        obstacles = passes.frame(1).obstacles
    on_a_flake = scattered(obstacles.lamps, np.array([[0, 5, 1.16]]), shot.camera(1).position)[0]
    assert on_a_flake == pytest.approx(0.6 * obstacles.cg_picture[45, 80, :3].astype(float), rel=0.05)


def test_a_child_comes_with_its_parent_and_is_as_its_render_modifiers_make_it(scene, shot):
    cube = red_cube((0, 7, 0.5))
    bpy.ops.object.empty_add()
    cube.parent, row = bpy.context.object, cube.modifiers.new("Row", "ARRAY")
    row.count, row.show_viewport = 3, False
    api.add_cg(cube.parent)
    wanted = trace_depth(shot.camera(1), [((-0.5, 6.5, 0), (2.5, 7.5, 1))], ground=False) < np.inf
    assert overlap(red_in(api.render(engine="physical", frames="1", preset="clear")["output"]), wanted) > 0.85
    assert not row.show_viewport
