"""The Weather panel: every control by its group, what stands in the way, and the operator stack."""

from typing import Any

from bpy.types import Context, Menu, Panel, UILayout, UIList

from ...core.weather.controls import CONTROLS
from ..operators.weather import particle_operators, saved_presets
from .base import AfterShot, Rows, draw_collections, folded, form

_SHORT_LABELS = {"turbulence_scale": "Eddy Size", "shutter_angle": "Shutter °", "focus_distance": "Focus"}
_GROUPS = tuple(dict.fromkeys(control.group for control in CONTROLS.values()))


class WCRAFTER_MT_presets(Menu):
    bl_label = "Presets"

    def draw(self, context: Context) -> None:
        from ...core.presets import preset_names

        layout = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        saved = {file.stem: str(file) for file in sorted(saved_presets().glob("*.toml"))}
        for presets in filter(None, ({name: name for name in preset_names()}, saved)):
            for name, preset in presets.items():
                layout.operator("wcrafter.apply_preset", text=name.replace("-", " ").title()).preset = preset
            layout.separator()
        layout.operator("wcrafter.load_preset", text="Load...", icon="FILE_FOLDER")
        layout.operator("wcrafter.save_preset", text="Save...", icon="FILE_TICK")


class WCRAFTER_MT_add_step(Menu):
    bl_label = "Add Operator"

    def draw(self, context: Context) -> None:
        for name in particle_operators():
            self.layout.operator("wcrafter.add_step", text=name.replace("_", " ").title()).name = name


class WCRAFTER_UL_stack(Rows, UIList):
    def draw_row(self, layout: UILayout, settings: Any, item: Any) -> None:
        row = layout.row()
        row.active = item.enabled
        row.label(text=item.name.replace("_", " ").title(), icon="MODIFIER")
        layout.prop(
            item, "enabled", text="", emboss=False, icon="CHECKBOX_HLT" if item.enabled else "CHECKBOX_DEHLT"
        )


class WCRAFTER_PT_weather(AfterShot, Panel):
    bl_label = "Weather"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.wcrafter
        layout.menu("WCRAFTER_MT_presets", icon="PRESET")
        _draw_group(layout, settings, "Weather")
        if body := folded(layout, "Wind", closed=False):
            _draw_group(body, settings, "Wind")
        if body := folded(layout, "Keep Off"):
            _draw_obstacles(body, settings)
        if body := folded(layout, "Match"):
            form(body).prop(settings, "match")
            form(body).prop(settings.shot, "heading")
        if more := folded(layout, "More"):
            for group in _GROUPS:
                if group not in ("Weather", "Wind") and (body := folded(more, group.title())):
                    _draw_group(body, settings, group)
            if body := folded(more, "Operator Stack"):
                _draw_stack(body, settings)


def _draw_group(layout: UILayout, settings: Any, group: str) -> None:
    column = form(layout, keyframes=True)
    for name, control in CONTROLS.items():
        if control.group == group:
            row = column.row()
            row.active = not (name == "wind_direction" and settings.wind_object)
            row.prop(settings, name, text=_short_label(settings, name, group))
    if group == "Wind":
        row = form(layout).row(align=True)
        row.prop(settings, "wind_object")
        if not settings.wind_object:
            row.operator("wcrafter.add_wind_arrow", text="", icon="ADD")
    elif group == "Light":
        form(layout).prop(settings, "sky_image")
    elif group == "Particles":
        column.prop(settings, "seed")
        column.prop(settings, "viewport_density")


def _short_label(settings: Any, name: str, group: str) -> str:
    """The sidebar is narrow, and its heading says "Wind" already."""
    label: str = settings.bl_rna.properties[name].name
    return _SHORT_LABELS.get(name) or label.removeprefix(f"{group.removesuffix('s')} ")


def _draw_obstacles(layout: UILayout, settings: Any) -> None:
    column, matte = form(layout), settings.matte
    draw_collections(column, settings, ("shelters", "holdouts"))
    column.separator()
    column.prop(matte, "mask")
    column.prop(matte, "images")
    if matte.images:
        column.prop(matte, "use_alpha")
    if matte.images or matte.mask:
        column.prop(matte, "invert")
        column.prop(matte, "strength")


def _draw_stack(layout: UILayout, settings: Any) -> None:
    row = layout.row()
    row.template_list(
        "WCRAFTER_UL_stack", "", settings, "stack", settings, "stack_index", rows=9, sort_lock=True
    )
    buttons = row.column(align=True)
    buttons.menu("WCRAFTER_MT_add_step", text="", icon="ADD")
    for action, icon in {
        "REMOVE": "REMOVE",
        "UP": "TRIA_UP",
        "DOWN": "TRIA_DOWN",
        "RESET": "LOOP_BACK",
    }.items():
        buttons.operator("wcrafter.edit_stack", text="", icon=icon).action = action


CLASSES = (WCRAFTER_MT_presets, WCRAFTER_MT_add_step, WCRAFTER_UL_stack, WCRAFTER_PT_weather)
