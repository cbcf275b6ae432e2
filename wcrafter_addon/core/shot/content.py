"""A name for what a shot's array files hold, which survives copying and compressing them again."""

import zipfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from ..base.digests import key_of, stamp
from ..base.errors import WCrafterError


def content_of(folder: Path, patterns: Sequence[str]) -> str:
    files = sorted(file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
    return _content(folder, tuple((file, stamp(file)) for file in files))


@lru_cache(maxsize=8)
def _content(folder: Path, stamped: tuple[tuple[Path, tuple[int, ...]], ...]) -> str:
    return key_of({file.relative_to(folder).as_posix(): _checksums(file) for file, _ in stamped})


def _checksums(file: Path) -> dict[str, int]:
    """An .npz lists a checksum of each array, so none has to be read."""
    try:
        with zipfile.ZipFile(file) as archive:
            return {member.filename: member.CRC for member in archive.infolist()}
    except zipfile.BadZipFile as error:
        raise WCrafterError.coded("damaged", path=file, cause=f"{error}.") from None
