"""Footage is solved on first use, and the solve is kept under all that decides it."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.files import read_document, write_document
from wcrafter_addon.core.base.frames import format_frames, overlap, parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot import Shot, is_shot, open_shot

from ..recognise import is_wanted, networks
from ..solve import HasCuts, recipe, solve_apart, solve_shot
from .sources import Source, of_the_source

_CUTS_VERSION = 1
_MANY_FRAMES = 500


def source_key(source: Source, progress: Progress) -> str:
    """Changes with anything that changes the source's shots or pictures. Nothing is solved for it."""
    shot = source.shot
    geometry = (shot.identity, shot.report.depth_source) if shot else recipe(source.options)
    is_stored = shot and shot.is_recognised
    classes = source.options.recognition if is_stored else is_wanted(source.options) and networks()
    return key_of(release(), source.footage_key(progress), geometry, classes)


@of_the_source()
def shots_of(
    source: Source, solves: Path, progress: Progress, warn: Callable[[str], None], apart: bool
) -> list[Shot]:
    """The shots between cuts that hold the source's frames.

    Each is solved whole even for a few frames, so that ranges which are rendered apart join exactly.
    `apart` keeps the solver out of this process.
    """
    if source.shot:
        return [source.shot]
    footage, inputs = source.footage, source_key(source, progress)

    def solved(frames: range) -> list[Shot]:
        key = key_of(inputs, frames)
        folder, cuts_file = solves / f"shot-{key}", solves / f"cuts-{key}.json"
        request = SolveRequest(
            str(footage.path), str(folder), format_frames(frames), **asdict(source.options)
        )
        with FileLock(solves / f".shot-{key}.lock"):
            if not is_shot(folder) and not cuts_file.exists():
                if len(frames) - len(source.frames) > _MANY_FRAMES:
                    warn(
                        f"All {len(frames):,} frames are solved, once, so that parts of the take match. "
                        "To solve fewer, run `wcrafter solve --frames A-B` and render that shot."
                    )
                try:
                    (solve_apart if apart else solve_shot)(request, progress, in_cache=True)
                except HasCuts as cuts:
                    write_document(cuts_file, _CUTS_VERSION, {"shots": list(map(format_frames, cuts.shots))})
        if is_shot(folder):
            os.utime(folder)
            shot = replace(open_shot(folder), footage=footage.path)
            footage.expected |= shot.fingerprints.frames
            return [shot]
        parts = map(parse_frames, read_document(cuts_file, _CUTS_VERSION, "list of cuts")["shots"])
        return [shot for part in parts if overlap(part, source.frames) for shot in solved(part)]

    return solved(footage.frames)
