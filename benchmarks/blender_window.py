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


def directing(robot, timed, record):
    """Dragging the horizon, selecting a thing, a region over the live particles, and CG in the preview."""
    settings, tools = bpy.context.scene.wcrafter, robot.module("blender.operators.pointing")
    overlay = robot.module("blender.overlay")
    draw, modal = overlay.draw, tools.Pointing.modal
    overlay.draw = lambda: timed("the overlay", draw)
    tools.Pointing.modal = lambda self, context, event: timed("a tool", lambda: modal(self, context, event))

    timed("the button", lambda: robot.press(bpy.ops.wcrafter.drag_horizon))
    yield from robot.until(lambda: robot.session.analysis)
    yield from robot.drag(robot.on_the_picture(0.5, 0.5), robot.on_the_picture(0.5, 0.55), steps=20)
    yield from robot.pause(1)
    yield from robot.tap("RET")
    yield from robot.pause(1)
    record("while the horizon is dragged")

    timed("the button", lambda: robot.press(bpy.ops.wcrafter.select_by_clicking))
    yield from robot.finish_jobs()
    times = []
    for x in (0.3, 0.35, 0.4, 0.45, 0.5):
        before, (column, row) = robot.session.outlines.get(24), robot.on_the_picture(x, 0.7)
        for value in ("PRESS", "RELEASE"):
            robot.window.event_simulate("LEFTMOUSE", value, x=column, y=row)
        start = time.perf_counter()
        yield from robot.until(lambda before=before: robot.session.outlines.get(24) is not before)
        times.append(1000 * (time.perf_counter() - start))
        yield from robot.pause(0.5)
    robot.recorded["from a click to its outline, worst of five"] = max(times), "goal 500"
    yield from robot.tap("ESC")
    record("while a thing is selected")

    robot.module("blender.api").add_region("ground", particles=0)
    settings.view = "LIVE"
    for frame in range(20, 25):
        bpy.context.scene.frame_set(frame)
        yield from robot.pause(0.3)
    record("with a region over the live particles")

    robot.press(bpy.ops.mesh.primitive_monkey_add, location=(0, 8, 1))
    robot.press(bpy.ops.wcrafter.mark_obstacles, kind="cg")
    settings.view, start = "PREVIEW", time.perf_counter()
    yield from robot.until(lambda: settings.shot.shown_image)
    robot.recorded["1080p preview with CG"] = (
        1000 * (time.perf_counter() - start),
        "with a second Blender's start",
    )
    record("while CG is previewed")
    settings.view, settings.cg = "LIVE", None
    settings.regions.clear()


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

    def record(what):
        worst, _, name = max(calls)
        on_cpu = max(cpu for _, cpu, _ in calls)
        robot.recorded[f"slowest of {len(calls)} UI callbacks {what}"] = (
            worst,
            f"goal 50; {name}; {on_cpu:.0f} on the CPU",
        )
        calls.clear()

    def watch(what, operator, condition):
        calls.clear()
        timed("the button", lambda: robot.press(operator))
        for _ in robot.until(condition):
            robot.region("UI").tag_redraw()
            yield from robot.pause(0.3)
        record(what)

    yield from directing(robot, timed, record)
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
