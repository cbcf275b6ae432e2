"""Errors and warnings as the sidebar shows them: in its own words, with the button that puts each right."""

import traceback

from ..core.base.errors import EXPECTED, describe
from ..core.base.messages import Message
from .session import SESSION, Problem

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
    "da3_doubted": "The footage contradicts Depth Anything 3: {doubt}. Try the Classical solver.",
    "path_unsure": (
        "The camera's path may have drifted: {doubt}. If the camera did not do that, import the footage "
        "again with its Focal Length, or with fewer Frames."
    ),
    "no_networks": "the server lacks torch and transformers",
    "no_weights": "its weights are not downloaded ({why})",
    "downloads_off": "Blender's online access is off",
    "would_not_match": (
        "This part of the shot would not match the rest, since recognition cannot run: {cause}. "
        "To work from geometry alone, untick Shot > Recognition."
    ),
    "no_extra": "the {extra} extra is not installed (Server > Set Up > Everything)",
    "no_prompt_model": "A prompt endpoint needs the name of its model too, in Preferences.",
    "models_missing": (
        "The diffusion models are not downloaded: {offers}. "
        "Get them in the Diffusion panel, or agree to their licences with the button below.{gpu}"
    ),
    "not_downloaded": "the diffusion engine lacks {models} (see the Diffusion panel)",
    "gated": (
        '{source} is gated. Sign in on its page, click "Agree and access repository", and paste a read token '
        "into the Diffusion panel. The model sets lite and standard need no account."
    ),
    "shot_changed": "The shot {shot} has changed since it was opened. Reload it.",
}
BUTTONS = {
    "server_missing": ("wcrafter.set_up_server", "Set Up Server"),
    "server_outdated": ("wcrafter.set_up_server", "Set Up Server"),
    "server_unreachable": ("wcrafter.restart_server", "Restart Server"),
    "see_log": ("wcrafter.show_log", "Show Log"),
    "offline": ("extensions.userpref_allow_online", "Allow Online Access"),
    "no_shot": ("wcrafter.import_footage", "Import Footage"),
    "footage_changed": ("wcrafter.import_footage", "Import Footage"),
    "shot_missing": ("wcrafter.open_shot", "Find the Shot"),
    "shot_changed": ("wcrafter.reload_shot", "Reload the Shot"),
    "models_missing": ("wcrafter.allow_downloads", "Accept and Allow Downloads"),
    "no_networks": ("wcrafter.set_up_server", "Set Up Server"),
    "no_extra": ("wcrafter.set_up_everything", "Set Up Everything"),
    "downloads_off": ("extensions.userpref_allow_online", "Allow Online Access"),
    "no_weights": ("wcrafter.skip_recognition", "Work from Geometry Alone"),
    "path_unsure": ("wcrafter.import_footage", "Import Footage"),
}


def worded(message: str) -> str:
    return Message.of(message).worded(WORDING)


def fix_for(message: str) -> str:
    """The key of its button, which is that of its root cause where that has one; or else empty."""
    coded = Message.of(message)
    causes = (fix_for(field) for field in coded.fields.values() if isinstance(field, Message))
    return next(filter(None, causes), coded.code if coded.code in BUTTONS else "")


def problem_of(error: Exception) -> Problem:
    if not isinstance(error, EXPECTED):
        traceback.print_exception(error)
    return _with_button(describe(error))


def offer_fix(warnings: list[Message]) -> list[Message]:
    """Shows the first warning that a button puts right as the sidebar's problem, and returns the others."""
    if offered := next(filter(fix_for, warnings), None):
        SESSION.problem = _with_button(offered)
    return [each for each in warnings if each is not offered]


def _with_button(message: Message) -> Problem:
    return Problem(worded(message), *BUTTONS.get(fix_for(message), ()))
