"""Numbered takes. The folder is the record, so neither undo nor a second Blender can lose or reuse one."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .base.errors import WCrafterError
from .base.files import read_document, write_document
from .base.frames import parse_frames

VERSION = 1
_RECORD = "take.json"


@dataclass(frozen=True)
class StoredTake:
    folder: Path
    output: Path  # a movie, a still or a #### pattern
    frames: range
    engine: str
    settings: Mapping[str, Any]  # what the scene held, for restoring it
    manifest: Mapping[str, Any]  # the server's


@contextmanager
def numbered_folder(parent: Path, stem: str) -> Iterator[Path]:
    """A new folder, numbered after the highest there is. It goes again if the work in it fails."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        folder = parent / f"{stem}_{max(_numbered(parent, stem), default=0) + 1:03d}"
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def record_take(
    folder: Path, output: str, settings: Mapping[str, Any], manifest: Mapping[str, Any]
) -> StoredTake:
    """Marks the take as finished. `output` is relative to its folder."""
    write_document(folder / _RECORD, VERSION, {"output": output, "settings": settings, "manifest": manifest})
    return read_take(folder)


def read_take(folder: Path) -> StoredTake:
    record = read_document(folder / _RECORD, VERSION, "take")
    try:
        manifest = record["manifest"]
        frames = parse_frames(manifest["frames"])
        return StoredTake(
            folder, folder / record["output"], frames, manifest["engine"], record["settings"], manifest
        )
    except (KeyError, TypeError) as error:
        raise WCrafterError(f"The take {folder} has a damaged {_RECORD}: {error!r}") from None


def take_folders(parent: Path) -> list[Path]:
    """Of the finished takes, oldest first."""
    return [folder for _, folder in sorted(_numbered(parent, "take").items()) if (folder / _RECORD).is_file()]


def passes_to_reuse(parent: Path, frames: range) -> Path | None:
    """Those of the latest take that has all these frames. A bake copies what has not changed."""
    for folder in reversed(take_folders(parent)):
        with suppress(WCrafterError):
            if set(frames) <= set(read_take(folder).frames):
                return folder / "passes"
    return None


def _numbered(parent: Path, stem: str) -> dict[int, Path]:
    matches = ((re.fullmatch(rf"{re.escape(stem)}_(\d+)", path.name), path) for path in parent.glob("*"))
    return {int(match[1]): path for match, path in matches if match}
