"""What a take is made from: footage with its shot, which is solved on first use if it was not given."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock

from wcrafter_addon.core.errors import WCrafterError
from wcrafter_addon.core.frames import format_frames, frames_within
from wcrafter_addon.core.progress import Progress
from wcrafter_addon.core.protocol import FootageOptions, SolveRequest
from wcrafter_addon.core.shot import Shot, is_shot, open_shot

from . import release
from .cache import key_of
from .media import Footage, open_footage


@dataclass(frozen=True)
class Source:
    footage: Footage
    frames: range  # to render
    options: FootageOptions
    given_shot: Shot | None = None

    def shot(self, solves: Path, progress: Progress) -> Shot:
        """`solves` is the folder that keeps solved shots by their inputs.

        The whole clip is solved even for a few frames, so that ranges which are rendered apart join exactly.
        """
        if self.given_shot:
            return self.given_shot
        from .solve import HasCuts

        try:
            return self._solved(self.footage.frames, solves, progress)
        except HasCuts as cuts:
            for between in cuts.shots:
                if self.frames[0] in between and self.frames[-1] in between:
                    return self._solved(between, solves, progress)
            raise

    def _solved(self, frames: range, solves: Path, progress: Progress) -> Shot:
        from .solve import chosen_solver, solve_shot

        options = replace(self.options, solver=chosen_solver(self.options.solver))
        key = key_of(release(), self.footage.fingerprint, asdict(options), frames)
        folder = solves / f"shot-{key}"
        with FileLock(solves / f".shot-{key}.lock"):
            if not is_shot(folder):
                paths = str(self.footage.path), str(folder)
                solve_shot(SolveRequest(*paths, frames=format_frames(frames), **asdict(options)), progress)
        os.utime(folder)
        return replace(open_shot(folder), footage=self.footage.path)


def open_source(path: Path, frames: range | None, options: FootageOptions) -> Source:
    """Open footage or a shot. This is quick: nothing is solved yet."""
    if not is_shot(path):
        footage = open_footage(path, fps=options.fps, colour_space=options.colour_space)
        return Source(footage, frames_within(frames, footage.frames, "footage"), options)
    if replace(options, colour_space=None) != FootageOptions():
        raise WCrafterError(
            f"{path} is solved already, so the solver, camera height, focal length and rate cannot be set. "
            "Use `wcrafter adjust`, or solve it again."
        )
    shot = open_shot(path)
    return source_of(shot, frames_within(frames, shot.frames, "shot"), options.colour_space)


def source_of(shot: Shot, frames: range, colour_space: str | None) -> Source:
    if shot.footage is None:
        raise WCrafterError(f"The shot {shot.folder} has no footage. Import it again with --footage.")
    footage = open_footage(shot.footage, fps=shot.fps, colour_space=colour_space)
    if footage.size != shot.size:
        raise WCrafterError(
            "{} is {}x{}, but its shot was made for {}x{}. Solve it again.".format(
                shot.footage, *footage.size, *shot.size
            )
        )
    frames = frames_within(frames, footage.frames, "footage")
    return Source(footage, frames, FootageOptions(colour_space=colour_space), shot)
