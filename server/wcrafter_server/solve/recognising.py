"""Classes for a shot that is being made, or that was made without them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from wcrafter_addon.core.base.digests import key_of, sampled_digest
from wcrafter_addon.core.base.outputs import whole_folder
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.shot import CLASSES, Shot, ShotWriter, classes_reader, new_shot, open_shot
from wcrafter_addon.core.shot.corrections import lay_again

from ..base.cache import leased
from ..media import Footage
from ..media.bars import without_bars
from ..recognise import networks, recognise
from .clip import Clip
from .footage_facts import fingerprints_of, inside_its_bars


def with_classes(clip: Clip, footage: Footage, frames: range, writer: ShotWriter, progress: Progress) -> Clip:
    """Stores them in the shot, and hands them to the solver."""
    with _cached_classes(footage, frames, progress) as folder:
        shutil.copytree(folder, writer.folder / CLASSES)
    return replace(clip, classes=classes_reader(writer.folder / CLASSES, frames[0]))


def recognised(
    shot: Shot, footage: Footage, folder: Path, progress: Progress, in_cache: bool = False
) -> Shot:
    """The shot with classes and with depth that agrees, written to `folder`, which may be its own."""
    shot, made_by = (
        replace(shot, report=shot.report.without("not_recognised")),
        {**shot.made_by, "recognition": networks()},
    )
    # A shot that was made without the server, or by 0.1.0, knows of no bars.
    footage = without_bars(footage, shot.bars) if shot.bars else inside_its_bars(footage, shot.frames)
    with (
        _cached_classes(footage, shot.frames, progress) as classes,
        new_shot(folder, True, made_by, in_cache=in_cache) as writer,
    ):
        lay_again(shot, footage.bars, classes, writer, progress)
    return open_shot(folder)


@contextmanager
def _cached_classes(footage: Footage, frames: range, progress: Progress) -> Iterator[Path]:
    """Kept apart from the solve, so that another lens, height or horizon does not run the networks again."""
    fingerprints = fingerprints_of(footage, frames, progress).frames
    for number in footage.expected:
        if fingerprints.get(number, footage.expected[number]) != footage.expected[number]:
            footage.verify(number)  # which says so
    key = key_of(release(), networks(), fingerprints, footage.interpretation)
    with leased(sampled_digest(footage.files[0])) as group:
        folder = group / f"classes-{key}"
        with FileLock(group / f".classes-{key}.lock"):
            if not folder.is_dir():
                with whole_folder(folder, False, "classes", ["*.npz"]) as draft:
                    recognise(footage, frames, draft, progress)
        os.utime(folder)
        yield folder
