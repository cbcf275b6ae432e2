"""What the panels share."""

import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import bpy
from bpy.types import Context, UILayout


class Sidebar:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "WCrafter"


class AfterShot(Sidebar):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.scene.wcrafter.shot.path)


class Rows:
    """For a UIList that needs few of the arguments that Blender insists on."""

    draw_row: Callable[..., None]

    def draw_item(
        self,
        context: Context,
        layout: UILayout,
        data: Any,
        item: Any,
        icon: int,
        active_data: Any,
        active_property: str,
    ) -> None:
        self.draw_row(layout, data, item)


def form(layout: UILayout, keyframes: bool = False) -> UILayout:
    """A column with the names on the left and, where things can be keyed, the key buttons on the right."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, keyframes
    return column


def folded(layout: UILayout, title: str, closed: bool = True) -> UILayout | None:
    """A sub-panel's body; None while it is closed."""
    header, body = layout.panel(f"wcrafter_{title}", default_closed=closed)
    header.label(text=title)
    return body


def draw_collections(layout: UILayout, settings: Any, kinds: Iterable[str]) -> None:
    for kind in kinds:
        row = layout.row(align=True)
        row.prop(settings, kind)
        row.operator("wcrafter.mark_obstacles", text="", icon="ADD").kind = kind


def paragraph(layout: UILayout, text: str, icon: str = "NONE") -> None:
    """Labels do not wrap by themselves."""
    region, scale = bpy.context.region, bpy.context.preferences.system.ui_scale or 1
    room = (region.width if region else 300) / scale - (70 if icon == "NONE" else 90)
    column = layout.column(align=True)
    column.scale_y = 0.8
    lines = (line for part in text.splitlines() for line in textwrap.wrap(part, max(int(room / 5.9), 16)))
    for index, line in enumerate(lines):
        column.label(text=line, icon=icon if index == 0 or icon == "NONE" else "BLANK1")
