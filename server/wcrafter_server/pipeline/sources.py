"""What a take is made from: footage with its shot, which is solved on first use if it was not given."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document, write_document
from wcrafter_addon.core.base.frames import format_frames, frames_within, parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import FootageOptions, SolveRequest
from wcrafter_addon.core.shot import Shot, is_shot, open_shot, refuse_reconstruction

from .. import release
from ..base.cache import key_of
from ..base.console import say
from ..media import Footage, open_footage
from ..solve import HasCuts, chosen_solver, solve_shot

_CUTS_VERSION = 1
_MANY_FRAMES = 500


@dataclass(frozen=True)
class Source:
    footage: Footage
    frames: range  # to render
    options: FootageOptions
    given_shot: Shot | None = None

    @property
    def all_frames(self) -> range:
        return (self.given_shot or self.footage).frames

    def shots(self, solves: Path, progress: Progress) -> list[Shot]:
        """The shots between cuts that hold the frames. `solves` keeps them by their inputs.

        Each is solved whole even for a few frames, so that ranges which are rendered apart join exactly.
        """
        return [self.given_shot] if self.given_shot else self._solved(self.footage.frames, solves, progress)

    def _solved(self, frames: range, solves: Path, progress: Progress) -> list[Shot]:
        options = replace(self.options, solver=chosen_solver(self.options.solver))  # type: ignore[arg-type]
        key = key_of(release(), self.footage.fingerprint, asdict(options), frames)
        folder, cuts_file = solves / f"shot-{key}", solves / f"cuts-{key}.json"
        request = SolveRequest(
            str(self.footage.path), str(folder), frames=format_frames(frames), **asdict(options)
        )
        with FileLock(solves / f".shot-{key}.lock"):
            if not is_shot(folder) and not cuts_file.exists():
                if len(frames) - len(self.frames) > _MANY_FRAMES:
                    say(
                        f"All {len(frames):,} frames are solved, once, so that parts of the take match. "
                        "To solve fewer, run `wcrafter solve --frames A-B` and render that shot."
                    )
                try:
                    solve_shot(request, progress)
                except HasCuts as cuts:
                    write_document(cuts_file, _CUTS_VERSION, {"shots": list(map(format_frames, cuts.shots))})
        if is_shot(folder):
            os.utime(folder)
            return [replace(open_shot(folder), footage=self.footage.path)]
        parts = map(parse_frames, read_document(cuts_file, _CUTS_VERSION, "list of cuts")["shots"])
        wanted = [part for part in parts if overlap(part, self.frames)]
        return [shot for part in wanted for shot in self._solved(part, solves, progress)]


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def open_source(path: Path, frames: range | None, options: FootageOptions) -> Source:
    """Open footage or a shot. This is quick: nothing is solved yet."""
    refuse_reconstruction(path)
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
