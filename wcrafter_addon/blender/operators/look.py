# mypy: disable-error-code="valid-type"
"""Anchors and prompts: settling the look before paying for video."""

from typing import Any

from bpy.props import IntProperty
from bpy.types import Context, Operator

from ...core.base.errors import WCrafterError
from ...core.protocol import MAX_ANCHORS
from ..online import preferences, require_online
from ..scene import paths
from .base import SAME_PANEL, Action, JobOperator, NeedsShot


class WCRAFTER_OT_make_anchors(NeedsShot, JobOperator, Operator):
    """Have the image model put this weather on the first frame, a few times over, to choose from"""

    bl_idname, bl_label = "wcrafter.make_anchors", "Make Anchors"
    panel = "Look"

    count: IntProperty(name="Count", default=3, min=1, max=MAX_ANCHORS)

    def run(self, context: Context) -> Any:
        from ..jobs.render_plans import anchors_plan

        return anchors_plan(context.scene, self.count, self.beside)


class WCRAFTER_OT_approve_anchor(NeedsShot, Action, Operator):
    """Make the selected anchor the look of diffusion takes"""

    bl_idname, bl_label = "wcrafter.approve_anchor", "Approve"

    def run(self, context: Context) -> None:
        settings = context.scene.wcrafter
        if not 0 <= settings.anchor_index < len(settings.anchors):
            raise WCrafterError("No anchor is selected. Make some first.")
        file = paths.takes_folder(context.scene) / settings.anchors[settings.anchor_index].name
        settings.look.anchor = paths.stored(file)


class WCRAFTER_OT_edit_prompts(NeedsShot, Action, Operator):
    """Copy in the last anchors' prompts, to edit. They then no longer follow the weather"""

    bl_idname, bl_label = "wcrafter.edit_prompts", "Start from the Written Prompts"

    def run(self, context: Context) -> None:
        settings = context.scene.wcrafter
        settings.look.edit_prompt = settings.written_edit_prompt
        settings.look.video_prompt = settings.written_video_prompt


class WCRAFTER_OT_allow_downloads(JobOperator, Operator):
    """Accept the sizes and licences above. The next render then downloads the models"""

    bl_idname, bl_label = "wcrafter.allow_downloads", "Allow Model Downloads"
    panel = SAME_PANEL

    def run(self, context: Context) -> None:
        from ..session import SESSION

        require_online("Downloading models")
        if chosen := preferences():
            chosen.allow_download = context.preferences.is_dirty = True
            SESSION.notes = ["Downloads are allowed. Render again to start them."]


CLASSES = (
    WCRAFTER_OT_make_anchors,
    WCRAFTER_OT_approve_anchor,
    WCRAFTER_OT_edit_prompts,
    WCRAFTER_OT_allow_downloads,
)
