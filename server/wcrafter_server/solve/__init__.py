"""Footage to shot. Importing this loads neither pycolmap nor torch."""

from dataclasses import asdict
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.protocol import FootageOptions, SolveRequest, picked
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.shot.corrections import checked_focal_mm
from wcrafter_addon.core.shot.gravity import checked_height

from ..recognise import is_wanted, networks
from .da3.checkpoints import setup_in_use, unavailable


class HasCuts(WCrafterError):
    def __init__(self, footage: str, shots: list[range]) -> None:
        super().__init__(
            Message.coded("has_cuts", footage=footage, ranges=", ".join(map(format_frames, shots)))
        )
        self.shots = shots


def check_options(options: FootageOptions) -> None:
    if options.camera_height is not None:
        checked_height(options.camera_height)
    if options.focal_mm is not None:
        checked_focal_mm(options.focal_mm)


def chosen_solver(name: str) -> str:
    """What `auto` stands for on this machine."""
    if name != "auto":
        return name
    return "classical" if unavailable() else "da3"


def recipe(options: FootageOptions) -> dict[str, Any]:
    """All that decides a solve on this machine, bar the footage and the release. The shot records it."""
    solver = chosen_solver(options.solver)
    given = asdict(picked(FootageOptions, vars(options)))
    del given["fetch"]
    return {
        "options": given | {"solver": solver, "recognition": is_wanted(options)},
        **({"recognition": networks()} if is_wanted(options) else {}),
        **(setup_in_use() if solver == "da3" else {}),
    }


def solve_shot(request: SolveRequest, progress: Progress = unreported, *, in_cache: bool = False) -> Shot:
    from .solving import solve

    return solve(request, progress, in_cache)
