"""Versioned documents and arrays, of which the stored formats are made."""

import json
import os
import threading
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .errors import WCrafterError
from .outputs import whole

# numpy parses an array's header with `ast`, which two threads of Python 3.11 cannot use at once.
_READING_ARRAYS = threading.Lock()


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


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """For taking a file's content apart: a key that is missing or of the wrong kind means damage."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        cause = f"it lacks {error}." if isinstance(error, KeyError) else f"{error}."
        raise WCrafterError.coded("damaged", path=path, cause=cause) from None


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """An .npz at zlib's fastest level, which numpy's own writers do not offer."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with _READING_ARRAYS, np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise WCrafterError(f"{path} is missing or damaged: {error}") from None
