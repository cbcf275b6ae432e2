"""From no weights to a diffusion take in the Diffusion panel, for robot.py.

Given: shot, models, token, and go, a file whose arrival lets the Hub send the rest of its large files.
"""

import time
from pathlib import Path

import bpy


def session(robot):
    yield from open_the_panel(robot)
    yield from download(robot)
    yield from render(robot)


def open_the_panel(robot):
    for repository in bpy.context.preferences.extensions.repos:
        repository.enabled &= not repository.use_remote_url  # or Blender would fetch its catalogue
    robot.press(bpy.ops.extensions.userpref_allow_online)
    yield from robot.open_panels("diffusion")
    yield from robot.screenshot("unchecked")
    robot.press(bpy.ops.wcrafter.check_machine)
    yield from robot.finish_jobs()
    robot.recorded["offered"] = robot.session.model_set(bpy.context.scene)["name"]
    yield from robot.screenshot("offered")
    bpy.context.scene.wcrafter.look.models = robot.given["models"]
    robot.press(bpy.ops.wcrafter.check_machine)
    yield from robot.finish_jobs()


def download(robot):
    robot.press(bpy.ops.wcrafter.download_models)
    yield from robot.until(lambda: not robot.jobs())
    robot.recorded["without a token"] = robot.session.problem.message
    yield from robot.screenshot("gated")

    bpy.context.window_manager.wcrafter_token = robot.given["token"]
    robot.press(bpy.ops.wcrafter.download_models)
    yield from robot.until(lambda: robot.jobs()[0].task.done > 0.05)
    yield from robot.screenshot("downloading")
    client, began = robot.module("core.client").Client.find(), time.monotonic()
    robot.press(bpy.ops.wcrafter.cancel_job)
    yield from robot.until(lambda: not robot.jobs() and all(job.ended for job in client.jobs()))
    robot.recorded["seconds to cancel"] = time.monotonic() - began
    robot.recorded["after cancelling"] = client.jobs()[-1].state
    yield from robot.screenshot("cancelled")

    Path(robot.given["go"]).touch()
    robot.press(bpy.ops.wcrafter.download_models)
    yield from robot.finish_jobs()
    yield from robot.screenshot("downloaded")


def render(robot):
    robot.press(bpy.ops.wcrafter.open_shot, filepath=robot.given["shot"])
    yield from robot.pause(0.3)
    yield from robot.tap("RET")
    yield from robot.until(lambda: bpy.context.scene.wcrafter.shot.path)
    bpy.ops.wm.save_as_mainfile(filepath=str(robot.folder / "snow.blend"), compress=False)
    robot.press(bpy.ops.wcrafter.render_draft)
    yield from robot.finish_jobs()
    robot.recorded["quality afterwards"] = bpy.context.scene.wcrafter.look.quality
    robot.press(bpy.ops.wcrafter.run_doctor)
    yield from robot.finish_jobs()
    robot.recorded["report"] = robot.session.report
    yield from robot.screenshot("done")
    bpy.ops.wm.save_mainfile()
