"""The CG panel: the artist's objects that go into a take."""

from bpy.types import Context, Panel

from .base import AfterShot, draw_collections, form, paragraph


class WCRAFTER_PT_cg(AfterShot, Panel):
    bl_label, bl_options = "CG", {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        settings, column = context.scene.wcrafter, form(self.layout)
        draw_collections(column, settings, ("cg", "shapes"))
        if settings.cg:
            column.prop(settings, "cg_light")
        else:
            paragraph(self.layout, "Select objects and lamps, and press + to put them in the weather.")


CLASSES = (WCRAFTER_PT_cg,)
