"""Settings of the user rather than the file: a .blend from someone else cannot send or download anything."""

from typing import Any
from urllib.parse import urlsplit

import bpy

from ..core.base.errors import WCrafterError
from ..core.protocol import DiffusionOptions

# In the extension this package lies two levels below the add-on's id.
ADDON = __package__.removesuffix(".wcrafter_addon.blender")


def preferences() -> Any:
    """None where a script registered the add-on by hand."""
    addon = bpy.context.preferences.addons.get(ADDON)
    return addon.preferences if addon else None


def require_online(what: str) -> None:
    if not bpy.app.online_access:
        raise WCrafterError.coded("offline", what=what)


def network_choices() -> dict[str, Any]:
    """The diffusion options that may reach beyond this machine."""
    chosen = preferences()
    if not chosen:
        return {}
    choices = {name: getattr(chosen, name) for name in type(chosen).__annotations__}
    choices["allow_download"] &= bpy.app.online_access
    return choices


def require_online_for(look: DiffusionOptions) -> None:
    if look.allow_download:
        require_online("Downloading models")
    if look.hosted_kontext:
        require_online("Hosted Kontext Pro")
    if urlsplit(look.prompt_endpoint).hostname not in (None, "localhost", "127.0.0.1", "::1"):
        require_online("The prompt endpoint")
