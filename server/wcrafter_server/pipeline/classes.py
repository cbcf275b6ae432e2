"""Whether a take has classes to go by. A shot that lacks them gets them in the cache, never in its folder."""

import os
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.sequences import parse_pattern
from wcrafter_addon.core.shot import Shot, is_shot, open_shot

from ..recognise import settled
from ..solve.recognising import recognised
from .solves import source_key
from .sources import Source
from .spec import TakeSpec


def settle_recognition(spec: TakeSpec, source: Source, progress: Progress) -> tuple[Source, list[str]]:
    """The source with recognition off unless it is wanted and can be had, and what the take then lacks."""
    if source.shot and source.shot.is_recognised:
        return source, []
    options, obstacle = settled(source.options, progress)
    is_one_still = len(source.frames) == 1 and not parse_pattern(spec.output)
    if obstacle and (spec.in_batch or (source.frames != source.all_frames and not is_one_still)):
        raise WCrafterError.coded("would_not_match", cause=obstacle)
    lacks: list[str] = [Message.coded("not_recognised", cause=obstacle)] if obstacle else []
    return replace(source, options=options), lacks


def as_asked(shot: Shot, source: Source, lacks: list[str], cache: Path, progress: Progress) -> Shot:
    report = shot.report.without("not_recognised")
    if not source.options.recognition:
        return replace(
            shot,
            ignores_classes=shot.is_recognised,
            report=replace(report, warnings=[*report.warnings, *lacks]),
        )
    if shot.is_recognised:
        return shot
    # Only guessed depth follows from where the shot is placed.
    unplaced = (
        shot if shot.report.depth_source == "guessed" else shot.placed(open_shot(shot.folder).solver_to_world)
    )
    folder = cache / f"recognised-{key_of(source_key(replace(source, shot=unplaced), progress))}"
    with FileLock(cache / f".{folder.name}.lock"):
        if not is_shot(folder):
            recognised(unplaced, source.footage, folder, progress, in_cache=True)
    os.utime(folder)
    return replace(open_shot(folder), report=report).placed(shot.solver_to_world)
