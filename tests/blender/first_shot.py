"""An artist's first session, for robot.py: from the zip to a take, with no terminal.

Given: zip, footage, frames (the last one to solve). It leaves a screenshot of each step.
"""

import shutil
import subprocess
from pathlib import Path

import bpy
import numpy as np


def session(robot):
    yield from install(robot)
    yield from import_footage(robot)
    yield from animate(robot)
    yield from render(robot)
    yield from save_and_disable(robot)


def install(robot):
    bpy.ops.extensions.package_install_files(
        filepath=robot.given["zip"], repo="user_default", enable_on_install=True
    )
    robot.area.spaces.active.show_region_ui = True
    yield from robot.pause(0.5)
    robot.region("UI").active_panel_category = "WCrafter"
    robot.region("UI").tag_redraw()
    yield from robot.until(lambda: robot.session.server_state != "unknown")
    robot.recorded["server at first"] = robot.session.server_state
    yield from robot.screenshot("installed")
    try:
        robot.press(bpy.ops.wcrafter.set_up_server)
    except RuntimeError:
        robot.recorded["offered when offline"] = robot.session.problem.operator
    for repository in bpy.context.preferences.extensions.repos:
        repository.enabled &= not repository.use_remote_url  # or Blender would fetch its catalogue
    robot.press(bpy.ops.extensions.userpref_allow_online)
    robot.press(bpy.ops.wcrafter.set_up_server, engines="PHYSICAL")
    yield from robot.finish_jobs()
    robot.recorded["server after set-up"] = robot.session.server_state


def import_footage(robot):
    footage = shutil.copy(robot.given["footage"], robot.folder / "project")
    yield from robot.tap("ESC")
    # Invoked with a file, as by a drop, it asks for its options.
    robot.press(bpy.ops.wcrafter.import_footage, filepath=footage, frames=f"1-{robot.given['frames']}")
    yield from robot.screenshot("dropped")
    yield from robot.tap("RET")
    yield from robot.finish_jobs()
    yield from robot.screenshot("opened")


def animate(robot):
    scene, last = bpy.context.scene, robot.given["frames"]
    robot.press(bpy.ops.wcrafter.apply_preset, preset="snow-heavy")
    yield from robot.tap("Z", ctrl=True)
    robot.recorded["snow after undo"] = bpy.context.scene.wcrafter.snow
    yield from robot.tap("Z", ctrl=True, shift=True)
    scene = bpy.context.scene
    for frame, severity, wind_speed in ((1, 0.2, 0), (last, 1, 6)):
        scene.wcrafter.severity, scene.wcrafter.wind_speed = severity, wind_speed
        for name in ("severity", "wind_speed"):
            scene.keyframe_insert(f"wcrafter.{name}", frame=frame)
    robot.press(bpy.ops.wcrafter.add_wind_arrow)
    scene.driver_add("wcrafter.turbulence").driver.expression = "frame / 50"
    robot.press(bpy.ops.mesh.primitive_plane_add, size=3, location=(5.5, 12, 2.8))
    robot.press(bpy.ops.wcrafter.mark_obstacles, kind="shelters")
    scene.wcrafter.matte.mask = bpy.data.masks.new("Nothing yet")
    scene.frame_set(1)
    yield from robot.pause(0.3)

    counts = {}
    yield from robot.tap("SPACE")
    while max(counts, default=0) < last - 1:
        counts[scene.frame_current] = len(scene.wcrafter.shot.particles.data.vertices)
        yield
    yield from robot.tap("SPACE")
    robot.recorded["particles while playing"] = [counts[frame] for frame in sorted(counts)]
    scene.frame_set(last * 3 // 4)
    yield from robot.screenshot("live")
    for view in ("CONTROL", "PREVIEW"):
        scene.wcrafter.view = view
        yield from robot.until(lambda: scene.wcrafter.shot.shown_image or robot.session.problem)
        robot.recorded[view] = float(np.std(scene.wcrafter.shot.shown_image.pixels[:][::4]))
        yield from robot.screenshot(view.lower())


def render(robot):
    scene = bpy.context.scene
    robot.press(bpy.ops.wcrafter.render_take)
    yield from robot.until(lambda: robot.jobs()[0].task.stage == "Simulating")
    robot.press(bpy.ops.wcrafter.cancel_job)
    yield from robot.finish_jobs()
    robot.recorded["takes after cancelling"] = scene.wcrafter.takes.keys()

    robot.press(bpy.ops.wcrafter.render_take)
    yield from robot.until(lambda: robot.jobs()[0].task.done > 0)
    yield from robot.screenshot("rendering")
    yield from robot.finish_jobs()
    robot.recorded["takes"] = scene.wcrafter.takes.keys()
    robot.recorded["shown"] = [
        Path((slot.clip or slot.image).filepath).name for slot in scene.camera.data.background_images
    ]
    yield from robot.screenshot("take")

    scene.frame_start = scene.frame_end - 1
    robot.press(bpy.ops.wcrafter.render_passes, directory=str(robot.folder / "window passes"))
    yield from robot.finish_jobs()


def save_and_disable(robot):
    bpy.ops.wm.save_as_mainfile(filepath=str(robot.folder / "project" / "snow.blend"))
    yield from robot.pause(0.5)
    command = [bpy.app.binary_path, "-b", bpy.data.filepath, "-c", "wcrafter", "render", "--help"]
    robot.recorded["headless at once"] = subprocess.run(command, capture_output=True, text=True).stdout
    client, tick = robot.module("core.client").Client.find(), robot.module("blender.handlers").tick
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.wcrafter")
    robot.recorded["left behind"] = {
        "timer": bpy.app.timers.is_registered(tick),
        "server": bool(client.find()),
    }
    bpy.ops.preferences.addon_enable(module="bl_ext.user_default.wcrafter")
    bpy.ops.wm.save_userpref()
    yield
