# mypy: disable-error-code="valid-type"
"""Settings of the user rather than the file: a .blend from someone else cannot send or download anything."""

from typing import Any
from urllib.parse import urlsplit

import bpy
from bpy.props import BoolProperty, StringProperty

from ..core.base.errors import WCrafterError

# In the extension this package lies two levels below the add-on's id.
ADDON = __package__.removesuffix(".wcrafter_addon.blender")


class Offline(WCrafterError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} needs the internet. Allow Online Access in Preferences > System > Network.")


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
        from .panels.status import draw_jobs, draw_server

        draw_server(self.layout)
        draw_jobs(self.layout, context, "Preferences")
        column = self.layout.column()
        column.use_property_split = True
        for name in Preferences.__annotations__:
            column.prop(self, name)


def preferences() -> Preferences | None:
    """None where a script registered the add-on by hand."""
    addon = bpy.context.preferences.addons.get(ADDON)
    return addon.preferences if addon else None


def require_online(what: str) -> None:
    if not bpy.app.online_access:
        raise Offline(what)


def network_choices() -> dict[str, Any]:
    """The diffusion options that may reach beyond this machine."""
    chosen = preferences()
    if not chosen:
        return {}
    choices = {name: getattr(chosen, name) for name in Preferences.__annotations__}
    choices["allow_download"] &= bpy.app.online_access
    if chosen.hosted_kontext:
        require_online("Hosted Kontext Pro")
    if urlsplit(chosen.prompt_endpoint).hostname not in (None, "localhost", "127.0.0.1", "::1"):
        require_online("The prompt endpoint")
    return choices
