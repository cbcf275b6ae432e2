"""A take's files appear together when the last is written, so a failed render leaves nothing in the way."""

import glob
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from wcrafter_addon.core.errors import WCrafterError
from wcrafter_addon.core.files import refuse_existing


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Tells of a full disk or a forbidden folder in one line."""
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise WCrafterError(f"{path} cannot be written: {error.strerror or error}.") from None


@contextmanager
def drafted(files: list[Path], overwrite: bool) -> Iterator[list[Path]]:
    """Yield a draft's name for each of `files`, which share a folder. Other files there are left alone."""
    first = files[0]
    hidden = first.with_name(f".drafts-{secrets.token_hex(4)}-{first.name[-100:]}")
    with explained(first):
        hidden.mkdir(parents=True)
    try:
        yield [hidden / file.name for file in files]
        for file in files:
            refuse_existing(file, overwrite)  # something else may have taken the name meanwhile
        with explained(first):
            for file in files:
                (hidden / file.name).replace(file)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
    for killed in first.parent.glob(f".drafts-????????-{glob.escape(first.name[-100:])}"):
        shutil.rmtree(killed, ignore_errors=True)
