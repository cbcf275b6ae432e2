"""Errors as the sidebar shows them: each with the button that puts it right, where there is one."""

import re
import traceback

from ..core.base.errors import WCrafterError
from ..core.client import ServerUnreachable
from ..core.client.managed_server import ServerMissing
from .placement import NoShot, ShotChanged, ShotMissing
from .preferences import Offline
from .session import Problem

_BUTTONS = {
    ServerMissing: ("wcrafter.set_up_server", "Set Up Server"),
    ServerUnreachable: ("wcrafter.restart_server", "Restart Server"),
    Offline: ("extensions.userpref_allow_online", "Allow Online Access"),
    NoShot: ("wcrafter.import_footage", "Import Footage"),
    ShotMissing: ("wcrafter.open_shot", "Find the Shot"),
    ShotChanged: ("wcrafter.reload_shot", "Reload the Shot"),
}
_WORDS = {
    r"`wcrafter adjust[^`]*`": "Shot > Correct",
    r"(?<!\S)--frames\b": "Frames",
    r"(?<!\S)--camera-height\b": "Camera Height",
    r"(?<!\S)--focal-mm\b": "Focal Length",
    r"(?<!\S)--colour-space\b": "Colour Space",
    r"run `wcrafter models[^`]*` or pass --allow-download": "press the button below",
    r"pip install '\.\[\w+\]' in WCrafter's folder": "Server > Set Up > Everything",
    r"pass --overwrite\b": "tick Overwrite",
}
_NO_WEIGHTS = "The diffusion models are not downloaded"


def problem_of(error: Exception) -> Problem:
    if not isinstance(error, WCrafterError | OSError):
        traceback.print_exception(error)
        return Problem(f"A fault in WCrafter: {error!r}. The system console has the details.")
    if str(error).startswith(_NO_WEIGHTS):
        return Problem(str(error), "wcrafter.allow_downloads", "Accept and Allow Downloads")
    return Problem(in_blenders_words(str(error)), *_BUTTONS.get(type(error), ()))


def in_blenders_words(message: str) -> str:
    """Core and the server name the command line's options; the sidebar names its own."""
    for pattern, words in _WORDS.items():
        message = re.sub(pattern, words, message)
    return message
