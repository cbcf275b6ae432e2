# mypy: disable-error-code="valid-type"
"""The buttons beside the list of regions."""

from bpy.props import EnumProperty
from bpy.types import Context, Operator

from .base import Action, NeedsShot, hidden


class WCRAFTER_OT_edit_regions(NeedsShot, Action, Operator):
    """Add, remove or move a region. Lower ones in the list lie over higher ones"""

    bl_idname, bl_label = "wcrafter.edit_regions", "Edit Regions"
    bl_options = {"UNDO"}  # noqa: RUF012

    action: hidden(EnumProperty, items=[(each, each.title(), "") for each in ("ADD", "REMOVE", "UP", "DOWN")])

    def run(self, context: Context) -> None:
        from ...core.weather.regions import Region
        from ..scene.regions import add_region, arrange

        settings = context.scene.wcrafter
        order, index = list(range(len(settings.regions))), settings.region_index
        if self.action == "ADD":
            add_region(context.scene, Region("person")).name = f"Region {len(order) + 1}"
        elif index in order:
            order.remove(index)
            if self.action != "REMOVE":
                index = max(index + (-1 if self.action == "UP" else 1), 0)
                order.insert(index, settings.region_index)
            arrange(context.scene, order)
            settings.region_index = max(min(index, len(order) - 1), 0)


CLASSES = (WCRAFTER_OT_edit_regions,)
