"""What stays in sight above the panels: the view, running jobs, and what went wrong."""

import bpy
from bpy.types import Context, Panel, UILayout

from ...core.base.stage_clock import format_duration
from ..session import SESSION, Problem
from .base import Sidebar, paragraph

_STATES = {
    "unknown": ("Looking for the server", "TIME"),
    "missing": ("The server is not set up", "ERROR"),
    "stopped": ("The server starts when needed", "PAUSE"),
    "starting": ("The server is starting", "TIME"),
    "running": ("The server is running", "CHECKMARK"),
    "unresponsive": ("The server does not answer", "ERROR"),
}


class WCRAFTER_PT_status(Sidebar, Panel):
    bl_label, bl_options = "WCrafter", {"HIDE_HEADER"}

    def draw(self, context: Context) -> None:
        SESSION.sidebar_drawn = True
        settings = context.scene.wcrafter
        if settings.shot.path:
            views = self.layout.column(align=True)
            row = views.row(align=True)
            for view in ("LIVE", "PREVIEW", "TAKE"):
                row.prop_enum(settings, "view", view)
            row = views.row(align=True)
            for view in ("ANALYSIS", "MASK", "CONTROL"):
                row.prop_enum(settings, "view", view)
            if settings.view == "ANALYSIS":
                self.layout.row().prop(settings, "analysis", expand=True)
        if SESSION.server_state == "missing" and all(job.plan.quiet for job in SESSION.jobs):
            box = self.layout.box()
            paragraph(
                box,
                "Solving and rendering need the server. Setting it up downloads about a gigabyte, once.",
                "INFO",
            )
            _draw_set_up(box)
        if lasting := SESSION.scene_problems.get(context.scene.session_uid):
            _draw_problem(self.layout.box(), lasting)
        draw_jobs(self.layout, context)


def draw_jobs(layout: UILayout, context: Context, panel: str = "") -> None:
    """Progress, errors and notes appear in the panel whose button was last pressed, which is in sight."""
    is_there = context.scene.wcrafter.shot.path or SESSION.panel == "Diffusion"
    if panel != (SESSION.panel if is_there else "") and panel != "Preferences":
        return
    for job in SESSION.jobs:
        if not job.plan.quiet:
            task, box = job.task, layout.box()
            row = box.row()
            row.label(text=job.plan.title)
            row.operator("wcrafter.cancel_job", text="", icon="X", emboss=False).number = task.number
            left = task.clock.seconds_left
            text = f"{task.stage}, {format_duration(left)} left" if left else task.stage
            box.progress(factor=task.done, text="Cancelling" if task.cancelled else text)
    lasting = SESSION.scene_problems.get(context.scene.session_uid)
    if (SESSION.problem and SESSION.problem != lasting) or SESSION.notes:
        box = layout.box()
        if SESSION.problem:
            _draw_problem(box, SESSION.problem)
        for note in SESSION.notes:
            paragraph(box, note, "INFO")
        box.operator("wcrafter.dismiss")


def draw_server(layout: UILayout) -> None:
    SESSION.sidebar_drawn = True
    state = SESSION.server_state
    text, icon = _STATES[state]
    layout.label(text=text, icon=icon)
    if state == "missing":
        _draw_set_up(layout)
    else:
        row = layout.row(align=True)
        names = {"running": ("stop_server", "free_gpu"), "unresponsive": ("restart_server", "stop_server")}
        for name in names.get(state, ("start_server",)):
            row.operator(f"wcrafter.{name}")
    row = layout.row(align=True)
    row.operator("wcrafter.show_log")
    row.operator_menu_enum("wcrafter.set_up_server", "engines", text="Set Up")


def _draw_set_up(layout: UILayout) -> None:
    if not bpy.app.online_access:
        paragraph(layout, "It downloads libraries, and Blender is offline.")
        layout.operator("extensions.userpref_allow_online", text="Allow Online Access", icon="INTERNET")
    row = layout.row()
    row.enabled, row.scale_y = bpy.app.online_access, 1.4
    row.operator("wcrafter.set_up_server", icon="IMPORT")


def _draw_problem(layout: UILayout, problem: Problem) -> None:
    column = layout.column()
    column.alert = True
    paragraph(column, problem.message, "ERROR")
    if problem.operator:
        layout.operator(problem.operator, text=problem.label)


CLASSES = (WCRAFTER_PT_status,)
