"""Footage to shot. Importing this loads nothing heavy, since the command's help does."""

from typing import TYPE_CHECKING

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.progress import Progress, unreported

if TYPE_CHECKING:
    from wcrafter_addon.core.protocol import SolveRequest
    from wcrafter_addon.core.shot import Shot


class HasCuts(WCrafterError):
    def __init__(self, footage: str, shots: list[range]) -> None:
        ranges = ", ".join(map(format_frames, shots))
        super().__init__(f"{footage} has cuts. Take one shot at a time, with --frames and one of: {ranges}.")
        self.shots = shots


def chosen_solver(name: str) -> str:
    """What `auto` stands for on this machine."""
    if name != "auto":
        return name
    from .da3.checkpoints import unavailable

    return "classical" if unavailable() else "da3"


def solve_shot(request: "SolveRequest", progress: Progress = unreported) -> "Shot":
    from .solving import solve

    return solve(request, progress)
