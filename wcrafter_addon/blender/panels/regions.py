"""The Regions panel: parts of the picture, and what happens in each."""

from typing import Any

from bpy.types import Context, Panel, UILayout, UIList

from ...core.weather.controls import MULTIPLIERS
from ..scene.properties import MASK_PROPERTIES
from .base import AfterShot, Rows, form, paragraph
from .status import draw_jobs

_BUTTONS = {"ADD": "ADD", "REMOVE": "REMOVE", "UP": "TRIA_UP", "DOWN": "TRIA_DOWN"}


class WCRAFTER_UL_regions(Rows, UIList):
    def draw_row(self, layout: UILayout, settings: Any, item: Any) -> None:
        layout.prop(item, "name", text="", emboss=False, icon="MOD_MASK")
        layout.prop(item, "enabled", text="")


class WCRAFTER_PT_regions(AfterShot, Panel):
    bl_label, bl_options = "Regions", {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.wcrafter
        layout.operator("wcrafter.select_by_clicking", icon="RESTRICT_SELECT_OFF")
        draw_jobs(layout, context, "Regions")
        row = layout.row()
        row.template_list(
            "WCRAFTER_UL_regions", "", settings, "regions", settings, "region_index", rows=3, sort_lock=True
        )
        buttons = row.column(align=True)
        for action, icon in _BUTTONS.items():
            buttons.operator("wcrafter.edit_regions", text="", icon=icon).action = action
        if not 0 <= settings.region_index < len(settings.regions):
            paragraph(layout, "Add one to correct a part of the picture. Preview shows what it does.")
            return
        item = settings.regions[settings.region_index]
        column = form(layout)
        column.prop(item, "source")
        column.prop(item, MASK_PROPERTIES[item.source])
        if item.source == "IMAGES" and item.images:
            column.operator("wcrafter.select_by_clicking", text="Correct by Clicking").correct = True
        for name in ("invert", "treat_as", "distance"):
            column.prop(item, name)
        for name in MULTIPLIERS:
            row = layout.row(align=True)
            row.prop(item, f"use_{name}", text="")
            value = row.row(align=True)
            value.active = getattr(item, f"use_{name}")
            value.prop(item, name)
            row.prop_decorator(item, name)


CLASSES = (WCRAFTER_UL_regions, WCRAFTER_PT_regions)
