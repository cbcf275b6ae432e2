"""The list of regions: its keys, its masks, and what keeps them."""

import bpy
import numpy as np
import pytest

from tests.blender.scenes import add_mask, key, live, read_picture, write_frame
from wcrafter_addon.blender import api
from wcrafter_addon.blender.scene.baking import scene_passes
from wcrafter_addon.blender.scene.live import follow_masks
from wcrafter_addon.blender.scene.regions import regions_of
from wcrafter_addon.core.base.errors import WCrafterError

FRAMES = range(1, 9)
NOTHING = dict.fromkeys(("cover", "particles", "haze", "relight"), 0)


@pytest.fixture
def left(project):
    write_frame(project / "left.png", np.broadcast_to((np.arange(160) < 80)[:, None] * 1.0, (90, 160, 3)))
    return project / "left.png"


def test_images_a_mask_and_a_class_arrive_in_order_with_their_animation(scene, left):
    api.add_region(left, cover={1: 0, 5: 2})
    api.add_region("person").enabled = False
    api.add_region(add_mask(0.25, 0.75), treat_as="water")
    api.add_region("sky", haze=1).driver_add("haze").driver.expression = "frame / 4"
    scene.frame_set(7)
    with scene_passes(scene, FRAMES) as passes:
        frame = passes.frame(2)
        assert frame.scale("cover")[80, [10, 150]].tolist() == [0.5, 1]
        assert frame.classes.matte("water")[85, [10, 80]].tolist() == [0, 1]
        assert frame.scale("haze")[0, 0] == 0.5
    assert scene.frame_current == 7


def test_keys_follow_their_region_up_the_list_and_go_with_it(scene):
    for index, name in enumerate(("sky", "paved", "water")):
        api.add_region(name, cover={1: 0, 8: index + 1})

    def listed():
        return [(each.mask, each.multiplier("cover", 8)) for each in regions_of(scene, FRAMES)]

    bpy.ops.wcrafter.edit_regions(action="UP")
    assert listed() == [("sky", 1), ("water", 3), ("paved", 2)]
    bpy.ops.wcrafter.edit_regions(action="REMOVE")
    assert listed() == [("sky", 1), ("paved", 2)]
    bpy.ops.wcrafter.edit_regions(action="ADD")
    scene.wcrafter.regions[2].cover = 0.5
    assert listed()[2] == ("person", 0.5)


def test_presets_carry_regions_and_a_plain_one_leaves_them(scene, left, project):
    api.add_region(left, invert=True, distance=2.5, relight={2: 0, 6: 1})
    regions = regions_of(scene, FRAMES)
    api.save_preset(project / "mine.toml")
    api.apply_preset("fog")
    assert regions_of(scene, FRAMES) == regions
    api.add_region(add_mask(0, 1))
    with pytest.raises(WCrafterError, match="cannot hold the Blender mask"):
        api.save_preset(project / "mine.toml")
    api.apply_preset(project / "mine.toml")
    assert regions_of(scene, FRAMES) == regions


def test_a_take_and_a_preview_honour_them_after_a_move_and_the_take_restores_them(scene, left, project):
    key(scene, api.add_region(left, **NOTHING).path_from_id("cover"), {1: 0.0, 4: 0.0, 8: 1.0})
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "snow.blend"))
    moved = project.rename(project.with_name("moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "snow.blend"))
    scene, plate = bpy.context.scene, read_picture(moved / "plate/plate.0001.png")
    regions = regions_of(scene, FRAMES)
    for file in (api.render(engine="physical", frames="1")["output"], api.preview()):
        change = np.abs(read_picture(file) - plate)
        assert change[:, :70].max() < 0.02 < change[:, 90:].mean()
    bpy.ops.wcrafter.edit_regions(action="REMOVE")
    api.add_region("sky", haze=0)
    api.restore_take()
    assert regions_of(scene, FRAMES) == regions


def test_a_subject_is_a_mask_in_the_list_and_in_a_preset(scene, project):
    assert api.add_region("Subject 2", haze=0).subject == 2
    api.save_preset(project / "mine.toml")
    bpy.ops.wcrafter.edit_regions(action="REMOVE")
    api.apply_preset(project / "mine.toml")
    assert [(each.mask, each.is_drawn) for each in regions_of(scene)] == [("subject 2", False)]


@pytest.mark.parametrize("kind", ["matte", "region"])
def test_live_particles_keep_off_a_mask(scene, shot, left, kind):
    def on_the_left():
        pixels, depths = shot.camera(1).project(live(scene))
        return ((depths > 0) & (pixels >= 0).all(axis=1) & (pixels < (78, 90)).all(axis=1)).sum()

    before, count = on_the_left(), len(live(scene))
    if kind == "matte":
        scene.wcrafter.matte.images = str(left)
    else:
        api.add_region(add_mask(0, 0.5), particles=0)
    assert follow_masks(scene, playing=False)
    scene.frame_set(1)
    assert on_the_left() == 0 < before
    assert len(live(scene)) > count - 1.2 * before
