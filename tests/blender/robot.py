"""Inside Blender: plays `session(robot)` of a script, a generator that yields to let the window run."""

import json
import runpy
import shutil
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

import bpy

ADDON = "bl_ext.user_default.wcrafter"


class Robot:
    def __init__(self, folder):
        self.folder, self.recorded = folder, {}
        self.given = json.loads((folder / "given.json").read_text())

    @property
    def window(self):
        return bpy.context.window_manager.windows[0]

    @property
    def area(self):
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    @property
    def session(self):
        return self.module("blender.session").SESSION

    def module(self, name):
        return import_module(f"{ADDON}.wcrafter_addon.{name}")

    def region(self, kind):
        return next(region for region in self.area.regions if region.type == kind)

    def press(self, operator, within="WINDOW", **properties):
        """As its button does: invoked, in the 3D view, with a step of undo."""
        with bpy.context.temp_override(window=self.window, area=self.area, region=self.region(within)):
            return operator("INVOKE_DEFAULT", True, **properties)

    def tap(self, key, at=None, **modifiers):
        x, y = at or (self.area.x + self.area.width // 2, self.area.y + self.area.height // 2)
        self.window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
        yield from self.pause(0.1)
        for value in ("PRESS", "RELEASE"):
            self.window.event_simulate(key, value, x=x, y=y, **modifiers)
            yield from self.pause(0.1)

    def on_the_picture(self, x, y):
        """The window's pixel at these shares of the footage."""
        region = self.region("WINDOW")
        with bpy.context.temp_override(window=self.window, area=self.area, region=region):
            x, y = self.module("blender.scene.camera_view").picture_box(bpy.context).pixel(x, y)
        return round(region.x + x), round(region.y + y)

    def drag(self, start, end, steps=6):
        self.window.event_simulate("MOUSEMOVE", "NOTHING", x=start[0], y=start[1])
        yield from self.pause(0.1)
        self.window.event_simulate("LEFTMOUSE", "PRESS", x=start[0], y=start[1])
        for step in range(1, steps + 1):
            yield from self.pause(0.05)
            x, y = (round(a + (b - a) * step / steps) for a, b in zip(start, end, strict=True))
            self.window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
        yield from self.pause(0.1)
        self.window.event_simulate("LEFTMOUSE", "RELEASE", x=x, y=y)
        yield from self.pause(0.1)

    def open_panels(self, *names):
        """And closes the others. Blender gives a script no way to, so they are registered anew."""
        for panel in self.module("blender.panels").CLASSES:
            if issubclass(panel, bpy.types.Panel) and not panel.__name__.endswith("_status"):
                bpy.utils.unregister_class(panel)
                panel.bl_options = set() if panel.__name__.endswith(names) else {"DEFAULT_CLOSED"}
                panel.bl_idname = f"{panel.__name__}_{'_'.join(names)}"
                bpy.utils.register_class(panel)
        self.area.spaces.active.show_region_ui = True
        yield from self.pause(0.5)
        self.region("UI").active_panel_category = "WCrafter"

    def pause(self, seconds):
        end = time.monotonic() + seconds
        yield
        while time.monotonic() < end:
            yield

    def until(self, condition, timeout_s=240):
        end = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > end:
                raise TimeoutError(f"{condition} did not come true. The sidebar says: {self.session.problem}")
            yield

    def jobs(self):
        return [job for job in self.session.jobs if not job.plan.quiet]

    def finish_jobs(self):
        assert self.jobs(), self.session.problem
        yield from self.until(lambda: not self.jobs())
        assert not self.session.problem, self.session.problem

    def screenshot(self, name, area=None):
        (area or self.area).tag_redraw()
        yield from self.pause(0.3)
        yield from self.pause(0.3)
        shutil.copyfile(self.folder / "Xvfb_screen0", self.folder / f"{name}.xwd")


def play(script, folder):
    robot = Robot(Path(folder))
    steps = runpy.run_path(script)["session"](robot)

    def step():
        try:
            next(steps)
            return 0.01
        except StopIteration:
            (robot.folder / "recorded.json").write_text(json.dumps(robot.recorded))
        except Exception:
            traceback.print_exc()
            shutil.copyfile(robot.folder / "Xvfb_screen0", robot.folder / "failure.xwd")
        bpy.context.preferences.view.use_save_prompt = False
        with bpy.context.temp_override(window=robot.window):
            bpy.ops.wm.quit_blender()
        return None

    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.system.viewport_aa = robot.given.get("smoothing", "OFF")
    bpy.app.timers.register(step, first_interval=0.2, persistent=True)


if __name__ == "__main__":
    play(*sys.argv[sys.argv.index("--") + 1 :])
