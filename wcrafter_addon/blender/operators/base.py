# mypy: disable-error-code="attr-defined"
"""What the operators share: how they report errors, and whether they wait for long work."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Context, Event

from ...core.base.errors import WCrafterError
from ..session import SESSION

Outcome = set[str]
SAME_PANEL = "as before"


class Action:
    """An operator that says what it does in `run`, and raises WCrafterError where it cannot."""

    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012

    panel = ""  # where its progress and errors appear

    @property
    def beside(self) -> bool:
        """Pressed in the window, long work runs beside it. Called from a script, it is waited for."""
        return bool(self.options.is_invoke) and not bpy.app.background

    def run(self, context: Context) -> Any:
        """May return a jobs.Plan of long work."""
        raise NotImplementedError

    def execute(self, context: Context) -> Outcome:
        from .. import jobs

        def run_and_start() -> None:
            plan = self.run(context)
            if isinstance(plan, jobs.Plan):
                if self.beside:
                    jobs.start(context.scene, plan)
                else:
                    plan.wait(context.scene)
            SESSION.changed = True

        return self.attempt(run_and_start)

    def attempt(self, work: Callable[[], None]) -> Outcome:
        from ..problems import problem_of

        SESSION.problem, SESSION.notes = None, []
        SESSION.panel = self.panel if self.panel != SAME_PANEL else SESSION.panel
        try:
            work()
        except (WCrafterError, OSError) as error:
            SESSION.problem = problem_of(error)
            self.report({"ERROR"}, SESSION.problem.message)
            return {"CANCELLED"}
        return {"FINISHED"}


class JobOperator(Action):
    """Long work, which has nothing to redo or undo until it ends."""

    bl_options = set()  # noqa: RUF012

    def invoke(self, context: Context, event: Event) -> Outcome:
        return self.execute(context)


class NeedsShot:
    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("The scene has no shot. Import footage or open a shot first")
        return bool(context.scene.wcrafter.shot.path)


class ChoosesFile:
    """Opens the file browser, unless a file was dropped on the window."""

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.properties.is_property_set("filepath", ghost=False):
            return context.window_manager.invoke_props_dialog(self, title=bpy.path.basename(self.filepath))
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def hidden(kind: Any, **settings: Any) -> Any:
    return kind(options={"HIDDEN", "SKIP_SAVE"}, **settings)
