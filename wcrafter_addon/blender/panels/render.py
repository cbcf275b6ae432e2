"""The Render panel: the engine, the takes and the server."""

from typing import Any

from bpy.types import Context, Panel, UILayout, UIList

from ..scene.paths import takes_folder
from .base import AfterShot, Rows, Sidebar, folded, form
from .status import draw_jobs, draw_server


class WCRAFTER_UL_takes(Rows, UIList):
    def draw_row(self, layout: UILayout, settings: Any, item: Any) -> None:
        split = layout.split(factor=0.4)
        split.label(text=item.name)
        split.label(text=item.summary)


class WCRAFTER_PT_render(AfterShot, Panel):
    bl_label = "Render"

    def draw(self, context: Context) -> None:
        layout, scene = self.layout, context.scene
        settings = scene.wcrafter
        column = form(layout)
        column.prop(settings.output, "engine")
        if settings.output.engine != "physical":
            column.row().prop(settings.look, "quality", expand=True)
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("wcrafter.render_take", text="Still", icon="RENDER_STILL").still = True
        row.operator("wcrafter.render_take", text="Take", icon="RENDER_ANIMATION")
        draw_jobs(layout, context, "Render")
        if settings.takes:
            row = layout.row()
            row.template_list("WCRAFTER_UL_takes", "", settings, "takes", settings, "take_index", rows=4)
            buttons = row.column(align=True)
            buttons.operator("wcrafter.restore_take", text="", icon="LOOP_BACK")
            buttons.operator("wcrafter.take_to_sequencer", text="", icon="SEQUENCE")
            buttons.operator("wcrafter.build_compositor", text="", icon="NODE_COMPOSITING")
            buttons.operator("wm.path_open", text="", icon="FILE_FOLDER").filepath = str(takes_folder(scene))
        if body := folded(layout, "Output"):
            column = form(body)
            frames = column.column(align=True)
            frames.prop(scene, "frame_start", text="Frame Start")
            frames.prop(scene, "frame_end", text="End")
            for name in ("format", "folder", "layers"):
                column.prop(settings.output, name)
            body.operator("wcrafter.render_passes", text="Render Passes...", icon="RENDERLAYERS")
            body.operator("wcrafter.refresh_takes", icon="FILE_REFRESH")


class WCRAFTER_PT_server(Sidebar, Panel):
    bl_label, bl_options = "Server", {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        draw_server(self.layout)


CLASSES = (WCRAFTER_UL_takes, WCRAFTER_PT_render, WCRAFTER_PT_server)
