# mypy: disable-error-code="valid-type"
"""The add-on's page in Preferences."""

import bpy
from bpy.props import BoolProperty, StringProperty

from ..online import ADDON
from .status import draw_jobs, draw_server


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    allow_download: BoolProperty(
        name="Download Models",
        description="Fetch missing diffusion models. WCrafter shows their sizes and licences before it asks",
    )
    prompt_endpoint: StringProperty(
        name="Prompt Endpoint",
        description="An OpenAI-compatible URL that is sent a frame and writes the prompts, with the key in "
        "WCRAFTER_PROMPT_KEY. Empty: local models write them",
    )
    prompt_model: StringProperty(name="Prompt Model", description="The model to ask for at that endpoint")
    hosted_kontext: BoolProperty(
        name="Hosted Kontext Pro",
        description="Send a frame to Black Forest Labs to make the anchor, with the key in BFL_API_KEY",
    )

    def draw(self, context: bpy.types.Context) -> None:
        draw_server(self.layout)
        draw_jobs(self.layout, context, "Preferences")
        column = self.layout.column()
        column.use_property_split = True
        for name in Preferences.__annotations__:
            column.prop(self, name)


CLASSES = (Preferences,)
