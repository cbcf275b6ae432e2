"""What each pixel of the footage is, and which people, animals and vehicles are in it.

The networks run in a child process: on macOS torch cannot share one with pycolmap, and a render has no use
for either. So importing this loads no network.
"""

import os
from dataclasses import astuple, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from wcrafter_addon.core.base.digests import file_digest
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import CLICKING_PAUSE_S, ReadingOptions

from ..base.children import LingeringChild
from ..base.hub import download_bytes
from ..media import Footage
from .handover import handed_over
from .weights import CHECKPOINTS, HEAD_FILE, fetch_weights, missing_weights

SWITCH = "WCRAFTER_RECOGNITION"
Options = TypeVar("Options", bound=ReadingOptions)
_CHILD = LingeringChild(idle_s=15)  # long enough that a batch of stills loads the networks once
_SELECTING = LingeringChild(idle_s=CLICKING_PAUSE_S)


def is_wanted(options: ReadingOptions) -> bool:
    return options.recognition and os.environ.get(SWITCH) != "off"


def settled(options: Options, progress: Progress) -> tuple[Options, Message | None]:
    """The options with recognition on only if it is wanted and can run, and why it cannot."""
    cause = obstacle(options.fetch, progress) if is_wanted(options) else None
    return replace(options, recognition=is_wanted(options) and not cause), cause


def obstacle(may_fetch: bool, progress: Progress, dry_run: bool = False) -> Message | None:
    """Why recognition cannot run. Missing weights are fetched if they may be; a dry run only asks."""
    if os.environ.get(SWITCH) == "off":
        return Message.of(f"{SWITCH} is off")
    if not all(map(find_spec, ("torch", "transformers"))):
        return Message.coded("no_networks")
    if not (missing := missing_weights()):
        return None
    if not may_fetch:
        return Message.coded("no_weights", why=Message.coded("downloads_off"))
    try:
        if dry_run:
            download_bytes(missing)
        else:
            fetch_weights(progress)
    except Cancelled:
        raise
    except WCrafterError as error:
        return Message.coded("no_weights", why=str(error).rstrip("."))
    return None


@cache
def networks() -> dict[str, Any]:
    """What decides the classes, besides the footage and the release."""
    revisions = {checkpoint.name: checkpoint.revision for checkpoint in CHECKPOINTS}
    return revisions | {"head": file_digest(HEAD_FILE)}


def recognise(footage: Footage, frames: range, folder: Path, progress: Progress) -> None:
    """Writes each frame's classes into `folder`."""
    arguments = _about(footage, frames, folder) | {"bars": astuple(footage.bars)}
    _CHILD.call(f"{__name__}.stage:write_all", arguments, progress, "Loading recognition")


def outline_clicks(
    footage: Footage, frame: int, clicks: list[tuple[float, float, bool]], folder: Path, progress: Progress
) -> None:
    """Writes the log odds of being what was clicked on into `folder`, as FRAME.npy, or corrects them."""
    arguments = _about(footage, range(frame, frame + 1), folder)
    arguments |= {"clicks": clicks, "fingerprint": footage.fingerprint(frame)}
    _SELECTING.call(f"{__name__}.selector:outline", arguments, progress, "Loading recognition")


def follow_outline(footage: Footage, frames: range, frame: int, folder: Path, progress: Progress) -> None:
    """From that frame's odds in `folder`, writes the other frames'."""
    arguments = _about(footage, frames, folder) | {"frame": frame}
    _SELECTING.call(f"{__name__}.selector:follow", arguments, progress, "Loading recognition")


def _about(footage: Footage, frames: range, folder: Path) -> dict[str, Any]:
    return {
        "footage": handed_over(footage),
        "frames": format_frames(frames),
        "folder": str(folder.absolute()),
    }
