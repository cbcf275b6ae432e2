# mypy: disable-error-code="valid-type"
"""Presets, the wind's arrow, the operator stack, and what stands in the weather's way."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Operator

from ...core.base.errors import WCrafterError
from ...core.base.home import home
from ..scene.properties import COLLECTIONS
from .base import Action, ChoosesFile, NeedsShot, Outcome, hidden


def saved_presets() -> Path:
    return home() / "presets"


class AppliesPreset(Action):
    keep_animation: BoolProperty(
        name="Keep Animation", description="Leave animated controls as they are", default=True
    )

    def apply(self, context: Context, preset: str) -> None:
        from .. import api
        from ..session import SESSION

        if kept := api.apply_preset(preset, self.keep_animation, context.scene):
            SESSION.notes = [f"The preset left these animated: {', '.join(kept)}."]


class WCRAFTER_OT_apply_preset(AppliesPreset, Operator):
    """Set the weather from a preset"""

    bl_idname, bl_label = "wcrafter.apply_preset", "Apply Weather Preset"

    preset: hidden(StringProperty, description="A preset's name or file")

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        from ...core.presets import load_preset

        try:
            return load_preset(properties.preset).description
        except WCrafterError as error:
            return str(error)

    def run(self, context: Context) -> None:
        self.apply(context, self.preset)


class WCRAFTER_OT_load_preset(ChoosesFile, AppliesPreset, Operator):
    """Set the weather from a preset file"""

    bl_idname, bl_label = "wcrafter.load_preset", "Load Preset"

    filepath: hidden(StringProperty, subtype="FILE_PATH")
    filter_glob: hidden(StringProperty, default="*.toml")

    def run(self, context: Context) -> None:
        self.apply(context, self.filepath)


class WCRAFTER_OT_save_preset(Action, Operator):
    """Save the weather and its animation as a preset. Those in the folder that is offered join the menu"""

    bl_idname, bl_label = "wcrafter.save_preset", "Save Preset"
    bl_options = set()  # noqa: RUF012

    filepath: hidden(StringProperty, subtype="FILE_PATH")
    filter_glob: hidden(StringProperty, default="*.toml")
    check_existing: hidden(BoolProperty, default=True)

    def invoke(self, context: Context, event: Event) -> Outcome:
        saved_presets().mkdir(exist_ok=True)
        self.filepath = str(saved_presets() / "my-weather.toml")
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Context) -> bool:
        typed, self.filepath = self.filepath, bpy.path.ensure_ext(self.filepath, ".toml")
        return bool(typed != self.filepath)

    def run(self, context: Context) -> None:
        from .. import api

        api.save_preset(bpy.path.ensure_ext(self.filepath, ".toml"), context.scene)


class WCRAFTER_OT_add_wind_arrow(NeedsShot, Action, Operator):
    """Add an arrow that aims the wind. Rotate it, and key it like any object"""

    bl_idname, bl_label = "wcrafter.add_wind_arrow", "Add Wind Arrow"

    def run(self, context: Context) -> None:
        from ..scene.corrections import add_wind_arrow, select_only

        select_only(context, add_wind_arrow(context.scene))


class WCRAFTER_OT_add_step(Action, Operator):
    """Add a particle operator below the selected one"""

    bl_idname, bl_label = "wcrafter.add_step", "Add Operator"

    name: hidden(StringProperty)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return particle_operators().get(properties.name, "")

    def run(self, context: Context) -> None:
        from ..scene.weather import prepare_scene

        if self.name not in particle_operators():
            raise WCrafterError(f"{self.name!r} is no particle operator: {', '.join(particle_operators())}.")
        prepare_scene(context.scene)
        settings = context.scene.wcrafter
        settings.stack.add().name = self.name
        settings.stack_index = min(settings.stack_index + 1, len(settings.stack) - 1)
        settings.stack.move(len(settings.stack) - 1, settings.stack_index)


class WCRAFTER_OT_edit_stack(Action, Operator):
    bl_idname, bl_label = "wcrafter.edit_stack", "Edit Operator Stack"

    action: hidden(
        EnumProperty, items=[(name, name.title(), "") for name in ("UP", "DOWN", "REMOVE", "RESET")]
    )

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return {
            "UP": "Run the selected operator earlier",
            "DOWN": "Run the selected operator later",
            "REMOVE": "Remove the selected operator",
            "RESET": "Go back to the usual operators in the usual order",
        }[properties.action]

    def run(self, context: Context) -> None:
        from ..scene.weather import reset_stack

        settings = context.scene.wcrafter
        index = settings.stack_index
        if self.action == "RESET":
            reset_stack(context.scene)
        elif self.action == "REMOVE":
            settings.stack.remove(index)
        elif 0 <= (target := index + (1 if self.action == "DOWN" else -1)) < len(settings.stack):
            settings.stack.move(index, target)
            index = target
        settings.stack_index = max(min(index, len(settings.stack) - 1), 0)


class WCRAFTER_OT_mark_obstacles(NeedsShot, Action, Operator):
    """Add the selected objects to this collection, which is made if there is none"""

    bl_idname, bl_label = "wcrafter.mark_obstacles", "Add Selected"

    kind: hidden(EnumProperty, items=[(kind, title, "") for kind, title in COLLECTIONS.items()])

    def run(self, context: Context) -> None:
        from ..scene.obstacles import mark_obstacles

        mark_obstacles(context.scene, self.kind, context.selected_objects)


def particle_operators() -> dict[str, str]:
    """Their descriptions by name, with those that scripts have added."""
    from ...core.field.stack import OPERATORS

    return {name: each.description for name, each in OPERATORS.items()}


CLASSES = (
    WCRAFTER_OT_apply_preset,
    WCRAFTER_OT_load_preset,
    WCRAFTER_OT_save_preset,
    WCRAFTER_OT_add_wind_arrow,
    WCRAFTER_OT_add_step,
    WCRAFTER_OT_edit_stack,
    WCRAFTER_OT_mark_obstacles,
)
