"""Footage to shot. Importing this loads neither pycolmap nor torch."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames, parse_frames
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.protocol import FootageOptions, SolveRequest, picked
from wcrafter_addon.core.shot import Shot, open_shot
from wcrafter_addon.core.shot.corrections import checked_focal_mm
from wcrafter_addon.core.shot.gravity import checked_height

from ..base.children import call_in_child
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


def solve_apart(request: SolveRequest, progress: Progress, *, in_cache: bool = False) -> Shot:
    """For a process that holds torch, or may come to: on macOS that and pycolmap abort each other."""
    try:
        call_in_child(f"{__name__}:_solve_for_parent", progress, request=asdict(request), in_cache=in_cache)
    except WCrafterError as error:
        if error.code == "has_cuts":
            shots = list(map(parse_frames, error.fields["ranges"].split(", ")))
            raise HasCuts(error.fields["footage"], shots) from None
        raise
    return open_shot(Path(request.shot))


def _solve_for_parent(progress: Progress, request: dict[str, Any], in_cache: bool) -> None:
    solve_shot(SolveRequest(**request), progress, in_cache=in_cache)
