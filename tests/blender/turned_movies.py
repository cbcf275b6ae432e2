"""For robot.py: opens each of the given `shots`, and leaves a screenshot of its footage."""

import bpy


def session(robot):
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    for index, shot in enumerate(robot.given["shots"]):
        robot.module("blender.api").open_shot(shot)
        bpy.context.scene.wcrafter.view = "MASK"
        yield from robot.screenshot(f"movie {index}")
        corners = [robot.on_the_picture(*at) for at in ((0, 0), (1, 1))]
        robot.recorded[shot] = corners, bpy.context.scene.wcrafter.shot.warnings
