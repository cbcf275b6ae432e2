"""The Shot panel, and the entries in File > Import."""

from pathlib import PurePath

from bpy.types import Context, Menu, Panel, UILayout

from ..problems import BUTTONS
from .base import Sidebar, folded, form, paragraph


def draw_import_menu(menu: Menu, context: Context) -> None:
    menu.layout.operator("wcrafter.import_footage", text="Footage for Weather (WCrafter)")
    menu.layout.operator("wcrafter.open_shot", text="WCrafter Shot (shot.json)")
    menu.layout.operator("wcrafter.import_npz", text="Depth Anything 3 (.npz)")


class WCRAFTER_MT_sources(Menu):
    bl_label = "Other Sources"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("wcrafter.import_footage", text="Import Footage...", icon="FILE_MOVIE")
        layout.operator("wcrafter.open_shot", text="Open Shot...", icon="FILE_FOLDER")
        layout.operator("wcrafter.import_npz", text="Depth Anything 3 (.npz)...", icon="IMPORT")
        layout.separator()
        layout.operator(
            "wcrafter.shot_from_scene", text="This Scene over Its Footage", icon="TRACKING"
        ).over = "CLIP"
        layout.operator(
            "wcrafter.shot_from_scene", text="This Scene over Its Render", icon="SCENE"
        ).over = "RENDER"


class WCRAFTER_PT_shot(Sidebar, Panel):
    bl_label = "Shot"

    def draw(self, context: Context) -> None:
        layout, shot = self.layout, context.scene.wcrafter.shot
        if not shot.path:
            row = layout.row()
            row.scale_y = 1.4
            row.operator("wcrafter.import_footage", icon="FILE_MOVIE")
            layout.menu("WCRAFTER_MT_sources")
            paragraph(layout, "Or drop a movie on the 3D view.")
            layout.prop(shot, "recognition")
            return
        row = layout.row(align=True)
        row.menu("WCRAFTER_MT_sources", text=PurePath(shot.path.removeprefix("//")).name, icon="FILE_MOVIE")
        row.operator("wcrafter.reload_shot", text="", icon="FILE_REFRESH")
        paragraph(layout, shot.summary)
        for warning in shot.warnings.splitlines():
            paragraph(layout, warning, "ERROR")
        for operator, label in (BUTTONS[fix] for fix in shot.fixes.split() if fix in BUTTONS):
            layout.operator(operator, text=label)
        layout.prop(shot, "recognition")
        row = layout.row(align=True)
        for text, each in (("Points", shot.cloud), ("Ground", shot.ground), ("Particles", shot.particles)):
            if each:
                row.prop(each, "hide_viewport", text=text, toggle=True, invert_checkbox=True, icon="NONE")
        if body := folded(layout, "Correct"):
            _draw_corrections(body, context)
            if found := folded(body, "What the Solve Found"):
                paragraph(found, shot.findings)


def _draw_corrections(layout: UILayout, context: Context) -> None:
    shot = context.scene.wcrafter.shot
    column = layout.column(align=True)
    column.operator("wcrafter.set_camera_height", text="Camera Height...")
    column.operator("wcrafter.drag_horizon")
    column.operator("wcrafter.set_horizon", text="Horizon...")
    column.operator("wcrafter.set_up", text="Up Direction...")
    if not shot.own_camera:
        column.operator("wcrafter.set_focal_length", text="Focal Length...")
    column = layout.column(align=True)
    column.operator("wcrafter.select_ground", icon="MESH_GRID")
    if not shot.own_camera:
        column.operator("wcrafter.level_to_ground")
    form(layout).prop(shot, "colour_space")


CLASSES = (WCRAFTER_MT_sources, WCRAFTER_PT_shot)
