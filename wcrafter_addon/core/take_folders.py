"""Numbered takes. The folder is the record, so neither undo nor a second Blender can lose or reuse one."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .base.errors import WCrafterError
from .base.files import read_document, reading, write_document
from .base.frames import parse_frames
from .base.outputs import refuse_inside_cache, remove_own

VERSION = 1
_RECORD = "take.json"
_PENDING = "pending.json"  # the record without its manifest, while the server renders
LAYERS = "layers/layers.####.exr"
TAKE_FILES = (
    _PENDING,
    "take_[0-9]*",
    "take_*.files/**/*",
    "passes/*",
    "layers/layers.*.exr",
    "**/.partial-*/**/*",
)


@dataclass(frozen=True)
class StoredTake:
    folder: Path
    output: Path  # a movie, a still or a #### pattern
    frames: range
    engine: str
    settings: Mapping[str, Any]  # what the scene held, for restoring it
    manifest: Mapping[str, Any]  # the server's


@contextmanager
def numbered_folder(parent: Path, stem: str, own: Sequence[str]) -> Iterator[Path]:
    """A new folder, numbered after the highest there is. If the work fails, it goes with the files `own`."""
    refuse_inside_cache(parent)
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
        remove_own(folder, own)
        raise


def begin_take(folder: Path, output: str, settings: Mapping[str, Any]) -> None:
    """`output` is relative to the folder. With this, any Blender can finish the take if this one crashes."""
    write_document(folder / _PENDING, VERSION, {"output": output, "settings": settings})


def finish_takes(parent: Path) -> None:
    """Record each take that was begun and whose manifest has arrived."""
    for folder in _numbered(parent, "take").values():
        for manifest_file in folder.glob(f"{folder.name}.*.json") if (folder / _PENDING).is_file() else ():
            with suppress(WCrafterError, OSError):  # another Blender was quicker, or the folder is read-only
                finish_take(folder, json.loads(manifest_file.read_text("utf-8")))


def finish_take(folder: Path, manifest: Mapping[str, Any]) -> StoredTake:
    with suppress(WCrafterError):  # the list of takes may have been quicker
        begun = read_document(folder / _PENDING, VERSION, "take")
        write_document(folder / _RECORD, VERSION, {**begun, "manifest": manifest})
        (folder / _PENDING).unlink(missing_ok=True)
    return read_take(folder)


def read_take(folder: Path) -> StoredTake:
    record = read_document(folder / _RECORD, VERSION, "take")
    with reading(folder / _RECORD):
        manifest = record["manifest"]
        frames = parse_frames(manifest["frames"])
        return StoredTake(
            folder, folder / record["output"], frames, manifest["engine"], record["settings"], manifest
        )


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
