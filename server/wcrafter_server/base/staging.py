"""A take's files appear together or not at all: they are made in a hidden folder and then moved out of it."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import refuse_existing

_DYING_WRITER_S = 5


def was_cut_short(last: Path) -> bool:
    """Whether a run was killed while it moved its files out, so that those which arrived are leftovers."""
    return (_work_folder(last) / "moving").exists() and not last.exists()


@contextmanager
def staged(last: Path, overwrite: bool, make_way: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a folder whose files move beside `last` at the end. The one of that name goes last.

    `make_way` is called just before the first of them moves.
    """
    work = _work_folder(last)
    folder, moving = work / "files", work / "moving"
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(_DYING_WRITER_S)
    except Timeout:
        raise WCrafterError(f"Another render is writing {last.with_suffix('')}.") from None
    try:
        with lock:
            shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
            folder.mkdir(parents=True)
            yield folder
            files = sorted(filter(Path.is_file, folder.rglob("*")), key=lambda file: file.name == last.name)
            places = {file: last.parent / file.relative_to(folder) for file in files}
            for file, place in places.items():
                _flush_to_disk(file)
                refuse_existing(place, overwrite)  # it may have appeared during the render
            moving.touch()
            make_way()
            last.unlink(missing_ok=True)
            for file, place in places.items():
                place.parent.mkdir(exist_ok=True, parents=True)
                file.replace(place)
            moving.unlink()
    except OSError as error:
        if not Path(str(error.filename)).is_relative_to(work):
            raise
        raise OSError(
            error.errno, error.strerror, str(last.parent)
        ) from None  # the hidden one is about to go
    finally:
        shutil.rmtree(folder if moving.exists() else work, ignore_errors=True)


def _flush_to_disk(file: Path) -> None:
    """Or a power cut could leave an empty file under its final name."""
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _work_folder(last: Path) -> Path:
    return last.with_name(f".partial-take-{key_of(last.name)}")
