"""The part of benchmarks.blender that runs in Blender's window, played by tests/blender/robot.py."""

import os
import signal
import statistics
import sys
import time

import addon_utils
import bpy

ADDON = "bl_ext.user_default.wcrafter"


def session(robot):
    enabling(robot)
    robot.press(bpy.ops.wcrafter.start_server)
    yield from robot.finish_jobs()
    bpy.ops.wcrafter.open_shot(filepath=robot.given["shot"])
    yield from robot.pause(1)
    robot.region("UI").active_panel_category = "WCrafter"
    yield from previews(robot)
    yield from callbacks(robot)


def enabling(robot):
    """From nothing imported, as at Blender's start."""
    times = []
    for name in (ADDON, "io_scene_gltf2"):
        addon_utils.disable(name)
        for module in [module for module in sys.modules if module.startswith(name)]:
            del sys.modules[module]
        start = time.perf_counter()
        addon_utils.enable(name, default_set=True)
        times.append(1000 * (time.perf_counter() - start))
    robot.recorded["enabling the add-on"] = (
        times[0],
        f"goal 100; Blender's own glTF add-on takes {times[1]:.0f}",
    )


def previews(robot):
    scene, times = bpy.context.scene, []
    scene.frame_set(24)
    scene.wcrafter.view = "PREVIEW"

    def shown():
        return scene.wcrafter.shot.shown_image and scene.wcrafter.shot.shown_image.filepath

    for preset in ("rain-moderate", "snow-heavy"):
        bpy.ops.wcrafter.apply_preset(preset=preset)
        for severity in (0.9, 0.5, 0.7, 1.0):
            before, start = shown(), time.perf_counter()
            scene.wcrafter.severity = severity
            yield from robot.until(lambda before=before: shown() != before)
            assert scene.wcrafter.shot.shown_image.size[0] == 1920  # which reads the file
            times.append(1000 * (time.perf_counter() - start))
            yield from robot.pause(0.5)
        later = times[-3:]
        robot.recorded[f"{preset}: 1080p preview after a change, median"] = (
            statistics.median(later),
            f"goal 1,500; worst {max(later):.0f}, the first {times[-4]:.0f}",
        )
    scene.wcrafter.view = "LIVE"
    yield from robot.pause(1)


def callbacks(robot):
    """The timer, every panel's drawing and the buttons. Time on the CPU leaves out other programs' turns."""
    calls = []

    def timed(name, work):
        start, start_cpu = time.perf_counter(), time.thread_time()
        result = work()
        calls.append((1000 * (time.perf_counter() - start), 1000 * (time.thread_time() - start_cpu), name))
        return result

    def timed_draw(draw):
        return lambda self, context: timed("a panel", lambda: draw(self, context))

    tick = robot.module("blender.handlers").tick
    bpy.app.timers.unregister(tick)
    bpy.app.timers.register(lambda: timed("the timer", tick))
    for panel in robot.module("blender.panels").CLASSES:
        if issubclass(panel, bpy.types.Panel):
            panel.draw = timed_draw(panel.draw)

    def watch(what, operator, condition):
        calls.clear()
        timed("the button", lambda: robot.press(operator))
        for _ in robot.until(condition):
            robot.region("UI").tag_redraw()
            yield from robot.pause(0.3)
        worst, _, name = max(calls)
        on_cpu = max(cpu for _, cpu, _ in calls)
        robot.recorded[f"slowest of {len(calls)} UI callbacks {what}"] = (
            worst,
            f"goal 50; {name}; {on_cpu:.0f} on the CPU",
        )

    bpy.context.scene.frame_end = 6
    yield from robot.pause(0.5)
    yield from watch("while a take renders", bpy.ops.wcrafter.render_take, lambda: not robot.jobs())
    server = robot.module("core.client").Client.recorded().pid
    os.kill(server, signal.SIGSTOP)
    try:
        yield from watch(
            "with the server hung",
            bpy.ops.wcrafter.render_take,
            lambda: robot.session.server_state == "unresponsive",
        )
    finally:
        robot.press(bpy.ops.wcrafter.cancel_job)
        os.kill(server, signal.SIGKILL)
    yield from watch(
        "with the server dead", bpy.ops.wcrafter.free_gpu, lambda: robot.session.server_state == "stopped"
    )
