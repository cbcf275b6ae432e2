"""The compositor's tree that is built from a take's layers."""

import bpy
import numpy as np
import pytest

from tests.blender.scenes import filmed_shot, read_picture
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.pictures import write_stills_as


@pytest.fixture
def scene(empty, project):
    api.open_shot(filmed_shot(project, count=3, first_frame=1001).folder)
    api.apply_preset("sleet")
    empty.wcrafter.output.layers, empty.render.dither_intensity = True, 0
    return empty


def nodes(scene):
    return (getattr(scene, "compositing_node_group", None) or scene.node_tree).nodes


def composited(scene, frame, project):
    write_stills_as(scene, "PNG")
    scene.render.image_settings.color_depth, scene.render.filepath = "16", str(project / "composited.png")
    scene.frame_set(frame)
    bpy.ops.render.render(write_still=True)
    return read_picture(project / "composited.png")


def frame_of(manifest, frame):
    return read_picture(manifest["output"].replace("####", str(frame)))


def test_the_tree_equals_the_take_on_every_frame_also_after_a_move(scene, project):
    take = api.render(engine="physical")
    frames = {frame: frame_of(take, frame) for frame in (1001, 1003)}
    assert np.abs(frames[1001] - frames[1003]).max() > 0.1
    assert bpy.ops.wcrafter.build_compositor() == {"FINISHED"}
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "snow.blend"))
    moved = project.rename(project.with_name("moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "snow.blend"))
    for frame, expected in frames.items():
        assert np.abs(composited(bpy.context.scene, frame, moved) - expected).max() <= 1 / 255


def test_a_grade_changes_its_layer_and_stays_for_the_next_take(scene, project):
    first = frame_of(api.render(engine="physical"), 1002)
    api.build_compositor()
    mine = nodes(scene).new("CompositorNodeBlur").name
    nodes(scene)["WCrafter Grade plate"].inputs["Gain"].default_value = 0.5
    assert (composited(scene, 1002, project) - first)[..., :3].mean() < -0.05
    api.apply_preset("snow-heavy")
    second, count = frame_of(api.render(engine="physical"), 1002), len(nodes(scene))
    api.build_compositor()
    assert (len(nodes(scene)), mine in nodes(scene)) == (count, True)
    assert nodes(scene)["WCrafter Grade plate"].inputs["Gain"].default_value == 0.5
    nodes(scene)["WCrafter Grade plate"].inputs["Gain"].default_value = 1
    assert np.abs(composited(scene, 1002, project) - second).max() <= 1 / 255


def test_no_gain_takes_the_veils_away_and_a_deleted_source_is_wired_again(scene, project):
    api.render(engine="physical", frames="1001")
    api.build_compositor()
    nodes(scene).remove(nodes(scene)["WCrafter Layers"])
    api.build_compositor()
    for node in nodes(scene):
        if node.name.startswith("WCrafter Grade") and not node.name.endswith("plate"):
            node.inputs["Gain"].default_value = 0
    plate = read_picture(project / "plate/plate.1001.png")
    assert np.abs(composited(scene, 1001, project) - plate).max() <= 1 / 255


def test_a_take_without_layers_says_how_to_get_them(scene):
    scene.wcrafter.output.layers = False
    api.render(engine="physical", frames="1001")
    with pytest.raises(api.WCrafterError, match="take_001 has no layers"):
        api.build_compositor()
