"""The Look panel: seeing this frame, and the diffusion engine's anchor and prompts."""

from pathlib import PurePath
from typing import Any

from bpy.types import Context, Panel, UILayout, UIList

from .base import AfterShot, Rows, folded, form, paragraph
from .status import draw_jobs


class WCRAFTER_UL_anchors(Rows, UIList):
    def draw_row(self, layout: UILayout, settings: Any, item: Any) -> None:
        approved = settings.look.anchor.replace("\\", "/").endswith(item.name)
        layout.label(text=PurePath(item.name).stem, icon="CHECKMARK" if approved else "IMAGE_DATA")


class WCRAFTER_PT_look(AfterShot, Panel):
    bl_label, bl_options = "Look", {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.wcrafter
        row = layout.row(align=True)
        row.prop_enum(settings, "view", "PREVIEW", text="Preview Frame")
        row.prop_enum(settings, "view", "CONTROL", text="Control Pass")
        if body := folded(layout, "Anchor (Diffusion)", closed=False):
            for name in ("note", "anchor_from"):
                form(body).prop(settings.look, name)
            body.operator("wcrafter.make_anchors", icon="IMAGE_DATA")
            draw_jobs(body, context, "Look")
            if settings.anchors:
                body.template_list(
                    "WCRAFTER_UL_anchors", "", settings, "anchors", settings, "anchor_index", rows=3
                )
                row = body.row(align=True)
                row.prop_enum(settings, "view", "ANCHOR", text="View")
                row.operator("wcrafter.approve_anchor", icon="CHECKMARK")
            form(body).prop(settings.look, "anchor")
        if body := folded(layout, "Prompts"):
            _draw_prompts(body, settings)
        if body := folded(layout, "Video Model"):
            for name in ("models", "guide", "finish", "keep_people", "step_cache", "exact"):
                form(body).prop(settings.look, name)


def _draw_prompts(layout: UILayout, settings: Any) -> None:
    for name, title in (("edit_prompt", "For the anchor"), ("video_prompt", "For the video")):
        layout.label(text=title)
        layout.prop(settings.look, name, text="", placeholder="Written for you")
        paragraph(layout, getattr(settings.look, name) or getattr(settings, f"written_{name}"))
    if settings.written_edit_prompt:
        layout.operator("wcrafter.edit_prompts", icon="GREASEPENCIL")


CLASSES = (WCRAFTER_UL_anchors, WCRAFTER_PT_look)
