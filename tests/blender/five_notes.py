"""A director's five notes on dog_walker, for robot.py. The picture is clicked and dragged with the mouse.

Given: shot, and other, the take of another shot. It leaves a screenshot of each step, and a take a note.
"""

import time
from pathlib import Path

import bpy
import numpy as np

PATH, FACE, SHIRT, JEANS = (0.7, 0.8), (0.224, 0.185), (0.203, 0.296), (0.203, 0.463)
CORNER = [(0, 0.2), (0.17, 0.26), (0.17, 0.5), (0, 0.5)]  # as masks have it: from the bottom left of a square


def session(robot):
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    bpy.data.objects.remove(bpy.data.objects["Light"])
    robot.press(bpy.ops.wcrafter.apply_preset, preset="snow-heavy")
    robot.module("blender.api").open_shot(robot.given["shot"])
    bpy.ops.wm.save_as_mainfile(filepath=str(robot.folder / "project" / "notes.blend"))
    yield from robot.open_panels("regions", "cg")
    yield from robot.screenshot("opened")
    for step in (analyse, that_is_water, off_her_face, more_in_the_corner, put_in_a_statue, match, undo):
        yield from step(robot)
    bpy.ops.wm.save_mainfile()
    yield from robot.pause(0.5)


def shown(robot, view, name):
    settings = bpy.context.scene.wcrafter
    settings.view = view
    yield from robot.pause(0.3)
    yield from robot.until(
        lambda: robot.session.problem or (settings.shot.shown_image and not is_busy(robot))
    )
    assert not robot.session.problem, robot.session.problem
    yield from robot.screenshot(name)


def is_busy(robot):
    return robot.session.preview_due or any(job.plan.title == "Previewing" for job in robot.session.jobs)


def still(robot, name):
    robot.press(bpy.ops.wcrafter.render_take, "UI", still=True)
    yield from robot.finish_jobs()
    settings = bpy.context.scene.wcrafter
    robot.recorded[name] = settings.takes[settings.take_index].name
    yield from robot.screenshot(name)


def click(robot, at, button="LEFTMOUSE"):
    (x, y), before = robot.on_the_picture(*at), robot.session.outlines.get(bpy.context.scene.frame_current)
    robot.window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
    yield from robot.pause(0.3)
    for value in ("PRESS", "RELEASE"):
        robot.window.event_simulate(button, value, x=x, y=y)
    began_at = time.monotonic()
    yield from robot.until(lambda: robot.session.outlines.get(bpy.context.scene.frame_current) is not before)
    robot.recorded.setdefault("seconds to an outline", []).append(time.monotonic() - began_at)


def select(robot, name, on=(), off=(), **options):
    robot.press(bpy.ops.wcrafter.select_by_clicking, "UI", **options)
    yield from robot.finish_jobs()
    for at in (*on, *off):
        yield from click(robot, at, "LEFTMOUSE" if at in on else "RIGHTMOUSE")
    yield from robot.screenshot(f"{name} outlined")
    yield from robot.tap("RET")
    yield from robot.finish_jobs()
    settings = bpy.context.scene.wcrafter
    robot.recorded[f"{name} matte"] = bpy.path.abspath(settings.regions[settings.region_index].images)
    return settings.regions[settings.region_index]


def analyse(robot):
    settings, measures = bpy.context.scene.wcrafter, robot.module("blender.scene.corrections").measures
    yield from shown(robot, "ANALYSIS", "classes")
    robot.recorded["key"] = [name for name, _ in robot.session.analysis.key]
    robot.recorded["labels"] = [text for text, _, _ in robot.session.analysis.labels]
    settings.analysis = "depth"
    yield from shown(robot, "ANALYSIS", "depth")
    horizons, shot = robot.recorded.setdefault("horizons", [robot.session.horizon]), settings.shot.path
    for ending in ("ESC", "RET"):
        for x, lowered in ((0.5, 0.05), (0.9, -0.03)):
            y = 1 - np.interp(x, (0, 1), robot.session.horizon)
            yield from robot.drag(robot.on_the_picture(x, y), robot.on_the_picture(x, y + lowered))
            assert not robot.jobs()
            assert settings.shot.path == shot
        yield from robot.screenshot("dragged")
        yield from robot.tap(ending)
        yield from robot.until(lambda: not robot.jobs())
        horizons.append([measures(bpy.context.scene)[side] for side in ("left", "right")])
    robot.recorded["new shots"] = [each.name for each in (robot.folder / "project").glob("*_shot_*")]
    robot.module("blender.api").open_shot(robot.given["shot"])
    yield from still(robot, "undirected")


def that_is_water(robot):
    region = yield from select(robot, "water", [PATH])
    region.treat_as = "water"
    yield from still(robot, "water")
    region.enabled = False


def off_her_face(robot):
    region = yield from select(robot, "her", [SHIRT, JEANS])
    yield from shown(robot, "MASK", "her mask")
    bpy.context.scene.frame_set(bpy.context.scene.frame_end)
    yield from select(robot, "her top", off=[JEANS], correct=True)
    bpy.context.scene.frame_set(bpy.context.scene.frame_start)
    region.enabled = False
    region = yield from select(robot, "face", [FACE])
    region.particles = region.cover = 0
    yield from still(robot, "face")
    counts = robot.recorded["live particles"] = []
    for region.invert in (True, False):
        bpy.context.scene.wcrafter.view = "LIVE"
        yield from robot.pause(1)
        counts.append(len(bpy.context.scene.wcrafter.shot.particles.data.vertices))


def more_in_the_corner(robot):
    mask = bpy.data.masks.new("Corner")
    spline = mask.layers.new().splines.new()
    spline.points.add(3)
    spline.use_cyclic = True
    for point, corner in zip(spline.points, CORNER, strict=True):
        point.handle_type = "FREE"
        point.co = point.handle_left = point.handle_right = corner
        point.weight = 1
    robot.press(bpy.ops.wcrafter.edit_regions, "UI", action="ADD")
    region = bpy.context.scene.wcrafter.regions[-1]
    region.source, region.mask, region.cover, region.particles = "MASK", mask, 2.5, 2
    yield from still(robot, "corner")


def put_in_a_statue(robot):
    bpy.context.scene.wcrafter.view = "LIVE"
    shot, frame = (
        robot.module("core.shot").open_shot(Path(robot.given["shot"])),
        bpy.context.scene.frame_current,
    )
    behind = np.add(shot.subjects(frame)[0].foot * 1.2, (0.25, 0, 0.3))
    seen_at = shot.camera(frame).resized((1, 1)).project(np.array([(0.55, 2.9, 0.3), (0.55, 2.75, 0.14)]))[0]
    robot.recorded["cube's top and side"] = seen_at.tolist()
    for add, options in (
        (bpy.ops.mesh.primitive_cube_add, {"size": 0.6, "location": behind}),
        (
            bpy.ops.mesh.primitive_cube_add,
            {"size": 0.3, "location": (0.55, 2.9, 0.15), "rotation": (0, 0, 0.5)},
        ),
        (bpy.ops.mesh.primitive_monkey_add, {"size": 0.5, "location": np.add(behind, (0, 0, 0.5))}),
    ):
        robot.press(add, **options)
        material = bpy.context.object.active_material = bpy.data.materials.new("Bronze")
        material.diffuse_color = 0.25, 0.06, 0.02, 1
        robot.press(bpy.ops.wcrafter.mark_obstacles, "UI", kind="cg")
    yield from shown(robot, "PREVIEW", "statue previewed")
    yield from still(robot, "statue")


def match(robot):
    settings = bpy.context.scene.wcrafter
    settings.match, settings.shot.heading, settings.output.layers = robot.given["other"], 180, True
    yield from still(robot, "matched")
    robot.press(bpy.ops.wcrafter.build_compositor, "UI")
    area = robot.area
    area.ui_type = "CompositorNodeTree"
    yield from robot.pause(0.5)
    with bpy.context.temp_override(window=robot.window, area=area, region=area.regions[-1]):
        bpy.ops.node.view_all()
    yield from robot.screenshot("compositor", area)
    area.ui_type = "VIEW_3D"


def undo(robot):
    def state():
        settings = bpy.context.scene.wcrafter
        return len(settings.regions), len(settings.cg.objects)

    robot.press(bpy.ops.wcrafter.edit_regions, "UI", action="REMOVE")
    states = robot.recorded["regions and CG"] = [state()]
    yield from robot.tap("Z", ctrl=True)
    states.append(state())
    before = bpy.context.scene.wcrafter.regions.keys()
    robot.press(bpy.ops.wcrafter.select_by_clicking, "UI")
    robot.press(bpy.ops.wcrafter.edit_regions, "UI", action="UP")
    yield from robot.tap("ESC")
    assert bpy.context.scene.wcrafter.regions.keys() == before
