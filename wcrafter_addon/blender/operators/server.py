# mypy: disable-error-code="valid-type"
"""Setting the server up, starting and stopping it, and reading its log."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import EnumProperty
from bpy.types import Context, Operator

from ...core.base.errors import WCrafterError
from ...core.base.home import home
from ...core.base.progress import Progress
from ..online import require_online
from ..session import SESSION
from .base import SAME_PANEL, JobOperator

_LOGS = ("setup.log", "blender.log", "server.log")
_LOG_LINES = 200
_EXTRAS = {"PHYSICAL": (), "DEPTH": ("da3",), "ALL": ("diffusion", "da3")}


def _server_plan(title: str, work: Callable[[Any, Progress], object]) -> Any:
    from ...core.client.managed_server import SERVER
    from ..jobs import Plan, running

    def then_ask(progress: Progress) -> str:
        work(SERVER, progress)
        return SERVER.state()

    if running(title):
        raise WCrafterError(f"{title} is under way already.")
    return Plan(title, then_ask, lambda scene, state: setattr(SESSION, "server_state", state))


def _set_up_plan(engines: str) -> Any:
    from ...core.client.machine import has_gpu
    from ...core.client.server_setup import fetch_weights, install_server

    require_online("Setting up the server")
    SESSION.survey = None

    def work(server: Any, progress: Progress) -> None:
        extras = _EXTRAS.get(engines, _EXTRAS["ALL" if has_gpu() else "PHYSICAL"])
        install_server(extras, progress, server.stop)
        server.connect(progress)
        fetch_weights(extras, progress)

    return _server_plan("Setting up the server", work)


class WCRAFTER_OT_set_up_server(JobOperator, Operator):
    """Install the server in an environment of its own, and start it. Blender's Python is not changed"""

    bl_idname, bl_label = "wcrafter.set_up_server", "Set Up Server"

    engines: EnumProperty(
        name="Engines",
        items=[
            ("AUTO", "For This Machine", "With an NVIDIA GPU, everything; otherwise Physical Only"),
            ("PHYSICAL", "Physical Only", "The physical engine, recognition and the classical solver"),
            ("ALL", "Everything", "Also the diffusion engine and Depth Anything 3: several gigabytes"),
            ("DEPTH", "Physical with Depth", "Physical Only, and Depth Anything 3, which needs no GPU"),
        ],
        options={"SKIP_SAVE"},
    )

    def run(self, context: Context) -> Any:
        return _set_up_plan(self.engines)


class WCRAFTER_OT_set_up_everything(JobOperator, Operator):
    """Install the server anew, with the diffusion engine and Depth Anything 3: several gigabytes"""

    bl_idname, bl_label = "wcrafter.set_up_everything", "Set Up Everything"
    panel = SAME_PANEL

    def run(self, context: Context) -> Any:
        return _set_up_plan("ALL")


class WCRAFTER_OT_start_server(JobOperator, Operator):
    """Start the server now. It also starts by itself when a job needs it, and ends with Blender"""

    bl_idname, bl_label = "wcrafter.start_server", "Start"

    def run(self, context: Context) -> Any:
        return _server_plan("Starting the server", lambda server, progress: server.connect(progress))


class WCRAFTER_OT_stop_server(JobOperator, Operator):
    """Cancel this Blender's jobs and stop the server, which gives back all its memory"""

    bl_idname, bl_label = "wcrafter.stop_server", "Stop"

    def run(self, context: Context) -> Any:
        tasks = [job.task for job in SESSION.jobs]
        for task in tasks:
            task.cancelled = True

        def work(server: Any, progress: Progress) -> None:
            for task in tasks:
                task.thread.join(2)
            server.stop()

        return _server_plan("Stopping the server", work)


class WCRAFTER_OT_restart_server(JobOperator, Operator):
    """Stop the server and start it again. Unfinished jobs carry on"""

    bl_idname, bl_label = "wcrafter.restart_server", "Restart"

    def run(self, context: Context) -> Any:
        return _server_plan(
            "Restarting the server", lambda server, progress: (server.stop(), server.connect(progress))
        )


class WCRAFTER_OT_free_gpu(JobOperator, Operator):
    """Unload the models, to give the GPU's memory to Cycles. They load again when they are next needed"""

    bl_idname, bl_label = "wcrafter.free_gpu", "Free GPU"

    def run(self, context: Context) -> Any:
        return _server_plan("Freeing the GPU", lambda server, progress: server.free_gpu())


class WCRAFTER_OT_show_log(JobOperator, Operator):
    """Show the end of the server's logs in a text editor"""

    bl_idname, bl_label = "wcrafter.show_log", "Show Log"

    def run(self, context: Context) -> None:
        text = bpy.data.texts.get("WCrafter Log") or bpy.data.texts.new("WCrafter Log")
        text.use_fake_user = False
        lines = []
        for log in filter(lambda log: log.is_file(), (home() / name for name in _LOGS)):
            lines += [f"--- {log}", *log.read_text("utf-8", "replace").splitlines()[-_LOG_LINES:], ""]
        text.from_string("\n".join(lines) or "Nothing has been logged yet.")
        if self.beside:
            bpy.ops.wm.window_new()
            area = context.window_manager.windows[-1].screen.areas[0]
            area.type = "TEXT_EDITOR"
            area.spaces.active.text = text
            area.spaces.active.top = max(len(lines) - 30, 0)
            area.spaces.active.show_word_wrap, area.spaces.active.show_syntax_highlight = True, False


CLASSES = (
    WCRAFTER_OT_set_up_server,
    WCRAFTER_OT_set_up_everything,
    WCRAFTER_OT_start_server,
    WCRAFTER_OT_stop_server,
    WCRAFTER_OT_restart_server,
    WCRAFTER_OT_free_gpu,
    WCRAFTER_OT_show_log,
)
