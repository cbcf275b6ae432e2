"""Errors and warnings as the sidebar shows them: in its own words, with the button that puts each right."""

import traceback

from ..core.base.errors import EXPECTED, describe
from ..core.base.messages import Message
from .session import Problem

# For the codes whose usual words name the command line's options.
WORDING = {
    "fault": "A fault in WCrafter ({error}). The system console or the log has the details.",
    "exists": "{path} already exists. Choose another name, or tick Overwrite.",
    "unknown_primaries": "{path} has primaries that WCrafter does not know. Name them in Colour Space.",
    "has_cuts": "{footage} has cuts. Take one shot at a time, with Frames set to one of: {ranges}.",
    "not_imported": "{path} is not a shot yet. Open it with Depth Anything 3 (.npz).",
    "not_solved": "{path} is not a shot, which is a folder with a shot.json. Open it with Import Footage.",
    "no_footage": "The shot {shot} has no footage to put weather on. Import it again with its footage.",
    "footage_missing": "The footage of the shot {shot} is not at {footage}. Put it back, or import it again.",
    "footage_changed": "Frame {frame} of {footage} is not what its shot was made from. Import it again.",
    "level_unsure": "{doubt} Check the horizon, and correct it with Shot > Correct.",
    "turns_too_much": (
        "The camera turns too much for its focal length to be changed afterwards. "
        "Import the footage again with Focal Length {focal_mm}."
    ),
    "own_focal_length": "Depth Anything 3 finds its own focal length; change it with Shot > Correct.",
    "no_cameras_found": "Depth Anything 3 found no cameras in this footage. Try the Classical solver.",
    "no_extra": "the {extra} extra is not installed (Server > Set Up > Everything)",
    "no_prompt_model": "A prompt endpoint needs the name of its model too, in Preferences.",
    "models_missing": (
        "The diffusion models are not downloaded: {offers}. "
        "To agree to these weights' licences, press the button below.{gpu}"
    ),
    "shot_changed": "The shot {shot} has changed since it was opened. Reload it.",
}
_BUTTONS = {
    "server_missing": ("wcrafter.set_up_server", "Set Up Server"),
    "server_unreachable": ("wcrafter.restart_server", "Restart Server"),
    "see_log": ("wcrafter.show_log", "Show Log"),
    "offline": ("extensions.userpref_allow_online", "Allow Online Access"),
    "no_shot": ("wcrafter.import_footage", "Import Footage"),
    "footage_changed": ("wcrafter.import_footage", "Import Footage"),
    "shot_missing": ("wcrafter.open_shot", "Find the Shot"),
    "shot_changed": ("wcrafter.reload_shot", "Reload the Shot"),
    "models_missing": ("wcrafter.allow_downloads", "Accept and Allow Downloads"),
}


def worded(message: str) -> str:
    return Message.of(message).worded(WORDING)


def problem_of(error: Exception) -> Problem:
    if not isinstance(error, EXPECTED):
        traceback.print_exception(error)
    message = describe(error)
    return Problem(worded(message), *_BUTTONS.get(message.code, ()))
