# mypy: disable-error-code="valid-type"
"""Takes and passes, and the jobs that make them."""

from typing import Any

from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Operator

from ..scene import paths
from ..session import SESSION
from .base import SAME_PANEL, Action, JobOperator, NeedsShot, Outcome, hidden


class WCRAFTER_OT_render_take(NeedsShot, JobOperator, Operator):
    bl_idname, bl_label = "wcrafter.render_take", "Render Take"
    panel = "Render"

    still: hidden(BoolProperty, name="Still", description="Only the present frame")

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return f"Render {'this frame' if properties.still else 'the frame range'} as a new numbered take"

    def run(self, context: Context) -> Any:
        from ..jobs.render_plans import RenderOptions, take_plan

        frame = context.scene.frame_current
        options = RenderOptions(frames=range(frame, frame + 1) if self.still else None)
        return take_plan(context.scene, options, self.beside)


class WCRAFTER_OT_render_passes(NeedsShot, JobOperator, Operator):
    """Write the frame range's control, depth and particle passes as images. Needs no server"""

    bl_idname, bl_label = "wcrafter.render_passes", "Render Passes"
    panel = "Render"

    directory: hidden(StringProperty, subtype="DIR_PATH")
    overwrite: BoolProperty(
        name="Overwrite", description="Replace passes that are there", options={"SKIP_SAVE"}
    )

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.directory:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context) -> Any:
        from ..jobs.render_plans import RenderOptions, passes_plan

        folder = (
            paths.resolved(self.directory) if self.directory else paths.takes_folder(context.scene) / "passes"
        )
        return passes_plan(context.scene, folder, RenderOptions(overwrite=self.overwrite), beside=self.beside)


class WCRAFTER_OT_restore_take(NeedsShot, Action, Operator):
    """Give the scene the weather, keys and look that the selected take was rendered with"""

    bl_idname, bl_label = "wcrafter.restore_take", "Restore Settings"
    panel = "Render"

    def run(self, context: Context) -> None:
        from .. import api

        SESSION.notes = api.restore_take(scene=context.scene)


class WCRAFTER_OT_take_to_sequencer(NeedsShot, Action, Operator):
    """Add the selected take to the video sequencer, on a new channel"""

    bl_idname, bl_label = "wcrafter.take_to_sequencer", "Add to Sequencer"
    panel = "Render"

    def run(self, context: Context) -> None:
        from ..scene.takes import add_to_sequencer, find_take

        add_to_sequencer(context.scene, find_take(context.scene))


class WCRAFTER_OT_build_compositor(NeedsShot, Action, Operator):
    """Stack the selected take's layers in the compositor, with a grade for each"""

    bl_idname, bl_label = "wcrafter.build_compositor", "Build Compositor Tree"
    panel = "Render"

    def run(self, context: Context) -> None:
        from .. import api

        api.build_compositor(scene=context.scene)
        SESSION.notes = ["The tree is in the Compositing workspace. F12 renders it."]


class WCRAFTER_OT_refresh_takes(NeedsShot, Action, Operator):
    """List the takes in the folder again, with any that were rendered headless"""

    bl_idname, bl_label = "wcrafter.refresh_takes", "Refresh Takes"

    def run(self, context: Context) -> None:
        from ..scene.takes import list_takes

        list_takes(context.scene)


class WCRAFTER_OT_cancel_job(JobOperator, Operator):
    """Stop this job"""

    bl_idname, bl_label = "wcrafter.cancel_job", "Cancel"
    panel = SAME_PANEL

    number: hidden(IntProperty, description="Which job; 0 is all of them")

    def run(self, context: Context) -> None:
        for job in SESSION.jobs:
            if self.number in (0, job.task.number):
                job.task.cancelled = True


class WCRAFTER_OT_dismiss(JobOperator, Operator):
    """Hide this message"""

    bl_idname, bl_label = "wcrafter.dismiss", "Dismiss"
    panel = SAME_PANEL

    def run(self, context: Context) -> None:
        """Every operator begins by clearing the last one's messages."""


CLASSES = (
    WCRAFTER_OT_render_take,
    WCRAFTER_OT_render_passes,
    WCRAFTER_OT_restore_take,
    WCRAFTER_OT_take_to_sequencer,
    WCRAFTER_OT_build_compositor,
    WCRAFTER_OT_refresh_takes,
    WCRAFTER_OT_cancel_job,
    WCRAFTER_OT_dismiss,
)
