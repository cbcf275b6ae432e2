"""Files that appear whole or not at all, and the versioned formats built on them."""

import glob
import json
import os
import secrets
import shutil
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .errors import WCrafterError

_PACKAGE = Path(__file__).resolve().parents[2]
# The wheel carries the presets inside the package; the checkout and the extension, beside it.
PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise WCrafterError(f"{path} already exists. Choose another name, or pass --overwrite.")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to make as a file or a folder; it replaces `path` at the end."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow a link)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    replaced = draft.with_name(draft.name.replace("partial", "replaced", 1))
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(replaced)
        draft.replace(path)
        if path.is_dir():  # Killed runs leave their drafts too, and a shot's can be gigabytes.
            for leftover in [replaced, *path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name)}")]:
                shutil.rmtree(leftover, ignore_errors=True)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def relative_reference(target: Path, folder: Path) -> str:
    """How `folder` names `target`, so that the two can move together."""
    target, folder = target.resolve(), folder.resolve()
    if target.anchor != folder.anchor:
        return target.as_posix()
    return Path(os.path.relpath(target, folder)).as_posix()


def write_document(path: Path, version: int, content: Mapping[str, Any]) -> None:
    with whole(path) as draft:
        draft.write_text(json.dumps({"version": version, **content}, indent=1), encoding="utf-8")


def read_document(path: Path, version: int, what: str) -> dict[str, Any]:
    """Read a JSON or TOML file of the format `what`, which this release knows up to `version`."""
    parse = json.loads if path.suffix == ".json" else tomllib.loads
    try:
        content: dict[str, Any] = parse(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise WCrafterError(f"There is no {what} at {path}.") from None
    except UnicodeDecodeError:
        raise WCrafterError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise WCrafterError(f"The {what} {path} cannot be read: {error}") from None
    if not content or not isinstance(content, dict):
        raise WCrafterError(f"The {what} {path} is empty.")
    found = content.pop("version", version)
    if not isinstance(found, int):
        raise WCrafterError(f"The version of {path} must be a whole number without quotes, not {found!r}.")
    if found > version:
        raise WCrafterError(
            f"The {what} {path} has format version {found!r}; this WCrafter reads up to version {version}."
        )
    return content


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """An .npz at zlib's fastest level, which numpy's own writers do not offer."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise WCrafterError(f"{path} is missing or damaged: {error}") from None
