"""A take's files appear together or not at all: they are made in a hidden folder and then moved out of it.

If their places are taken or busy by then, the finished files are kept in a folder beside them.
"""

import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError, describe
from wcrafter_addon.core.base.outputs import refuse_existing

_DYING_WRITER_S = 5
_JOIN: ContextVar[Callable[[Path], Path] | None] = ContextVar("join", default=None)


def was_cut_short(last: Path) -> bool:
    """Whether a run was killed while it moved its files out, so that those which arrived are leftovers."""
    return _moving_mark(last).exists() and not last.exists()


@contextmanager
def staged(last: Path, overwrite: bool, make_way: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a folder whose files move beside `last` at the end. The one of that name goes last.

    `make_way` is called just before the first of them moves. Nested in another, it joins that one: its files
    move when the other's do, ahead of them, and on the other's terms.
    """
    if join_the_outer := _JOIN.get():
        yield join_the_outer(last)
        return
    lasts: dict[Path, Path] = {}  # by their folders
    with ExitStack() as stack:

        def join(file: Path) -> Path:
            folder = stack.enter_context(_hidden_folder(file))
            lasts[folder] = file
            return folder

        stack.callback(_JOIN.reset, _JOIN.set(join))
        yield join(last)
        places = {
            file: final.parent / file.relative_to(folder)
            for folder, final in reversed(lasts.items())
            for file in sorted(filter(Path.is_file, folder.rglob("*")), key=lambda it: it.name == final.name)
        }
        for file in places:
            _flush_to_disk(file)
        with kept_on_failure({folder: final.with_suffix("") for folder, final in lasts.items()}):
            for place in places.values():
                refuse_existing(place, overwrite)  # it may have appeared during the render
            refuse_busy(places.values())
            _move_out(places, last, make_way)


@contextmanager
def kept_on_failure(finished: Mapping[Path, Path]) -> Iterator[None]:
    """If delivery fails, each folder of finished files becomes NAME.kept-1, or the next that is free."""
    try:
        yield
    except (OSError, WCrafterError) as error:
        kept = " and ".join(str(_keep(folder, name)) for folder, name in finished.items())
        raise WCrafterError.coded("kept", cause=describe(error), kept=kept) from None


def refuse_busy(places: Iterable[Path]) -> None:
    """Windows refuses to rename a file that a player has open, even to its own name."""
    for place in filter(Path.is_file, places):
        try:
            place.rename(place)
        except PermissionError:
            raise WCrafterError.coded("busy", path=place) from None


@contextmanager
def _hidden_folder(last: Path) -> Iterator[Path]:
    work = _work_folder(last)
    folder = work / "files"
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
    except OSError as error:
        if not Path(str(error.filename)).is_relative_to(work):
            raise
        raise OSError(
            error.errno, error.strerror, str(last.parent)
        ) from None  # the hidden one is about to go
    finally:
        shutil.rmtree(folder if _moving_mark(last).exists() else work, ignore_errors=True)


def _move_out(places: Mapping[Path, Path], last: Path, make_way: Callable[[], None]) -> None:
    _moving_mark(last).touch()
    try:
        make_way()
        last.unlink(missing_ok=True)
        for file, place in places.items():
            place.parent.mkdir(exist_ok=True, parents=True)
            place.unlink(missing_ok=True)  # Windows lets some open files be deleted, but none be replaced
            file.replace(place)
    except OSError:
        for file, place in places.items():
            if not file.exists():
                with suppress(OSError):
                    place.replace(file)
        _moving_mark(last).unlink()
        raise
    _moving_mark(last).unlink()


def _keep(folder: Path, name: Path) -> Path:
    names = (name.with_name(f"{name.name}.kept-{number}") for number in itertools.count(1))
    kept = next(itertools.filterfalse(os.path.lexists, names))
    kept.parent.mkdir(parents=True, exist_ok=True)
    try:
        return folder.rename(kept)
    except PermissionError:  # on Windows, while a virus scanner has one of the files open
        return shutil.copytree(folder, kept)


def _flush_to_disk(file: Path) -> None:
    """Or a power cut could leave an empty file under its final name."""
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


def _moving_mark(last: Path) -> Path:
    return _work_folder(last) / "moving"


def _work_folder(last: Path) -> Path:
    return last.with_name(f".partial-take-{key_of(last.name)}")
