"""Outputs appear whole or not at all, and never at the cost of a file that is the user's."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import WCrafterError
from .home import cache_folder

_LITTER = (".DS_Store", "Thumbs.db", "._*", ".partial-*")  # of file browsers, and of our own killed runs


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise WCrafterError.coded("exists", path=path)


def refuse_inside_cache(path: Path) -> None:
    if path.resolve().is_relative_to(cache_folder().resolve()):
        raise WCrafterError.coded("inside_cache", path=path)


def refuse_footage(outputs: Iterable[Path], footage_files: Iterable[Path]) -> None:
    """Under any name or link."""
    existing = {_inode(path): path for path in outputs if path.is_file()}
    for file in footage_files if existing else ():
        if file.is_file() and _inode(file) in existing:
            raise WCrafterError.coded("is_footage", path=existing[_inode(file)])


@contextmanager
def whole(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden sibling of the file `path`, which takes its name at the end."""
    draft = _hidden(path, "partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        refuse_existing(path, overwrite)  # it may have appeared meanwhile
        draft.replace(_absolute(path))
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path, overwrite: bool, what: str, own: Sequence[str]) -> Iterator[Path]:
    """The same for a folder. One that is there is replaced only if all its files match the patterns `own`."""
    path = path.resolve()
    draft = _hidden(path, "partial")

    def refuse_to_replace() -> None:
        refuse_existing(path, overwrite)
        if path.exists() and not _holds_only(path, own):
            raise WCrafterError.coded("holds_more", path=path, what=what)

    refuse_to_replace()
    draft.mkdir(parents=True)
    try:
        yield draft
        refuse_to_replace()
        _move_in(draft, path, overwrite)
    except (OSError, WCrafterError):
        if not draft.exists():
            raise WCrafterError(f"Another run wrote {path} first. Choose another name.") from None
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    # Killed runs leave their drafts too, and a shot's can be gigabytes.
    for leftover in list(path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name)}")):
        with suppress(OSError):  # Renamed first, so that a run that is still alive cannot move half of it in.
            shutil.rmtree(leftover.rename(_hidden(path, "partial")))


def remove_own(folder: Path, own: Sequence[str]) -> None:
    """Remove the files that match the patterns, and then the folders that hold nothing else."""
    for file in _matching(folder, own):
        with suppress(OSError):
            file.unlink()
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(inner).rmdir()


def _move_in(draft: Path, path: Path, overwrite: bool) -> None:
    """Neither rmdir nor rename succeeds on a folder that another run has just filled."""
    replaced = _hidden(path, "replaced")
    if overwrite and path.is_dir():
        path.rename(replaced)
    elif path.is_dir():
        path.rmdir()
    try:
        draft.rename(path)
    except BaseException:
        if replaced.exists():
            replaced.rename(path)
        raise
    shutil.rmtree(replaced, ignore_errors=True)


def _holds_only(folder: Path, own: Sequence[str]) -> bool:
    """The first pattern is the index, without which the rest are not ours either."""
    files = {path for path in folder.rglob("*") if not path.is_dir()} - _matching(folder, ())
    return folder.is_dir() and (not files or (folder / own[0] in files and files <= _matching(folder, own)))


def _matching(folder: Path, own: Sequence[str]) -> set[Path]:
    return {path for pattern in (*own, *(f"**/{name}" for name in _LITTER)) for path in folder.glob(pattern)}


def _hidden(path: Path, state: str) -> Path:
    path = _absolute(path)
    return path.with_name(f".{state}-{secrets.token_hex(4)}-{path.name}")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow a link)


def _inode(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino
