"""The cache of solves and of the engines' stages: home/cache/GROUP/ENTRY, with one group for each footage.

A render leases its group. When it has added something, the least recently used entries of the groups that
nobody leases are evicted until the cache fits its limit. A lease is a file lock, so it ends with its process.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.digests import DIGITS, key_of, stamp
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.home import cache_folder
from wcrafter_addon.core.base.outputs import whole

DEFAULT_LIMIT_GB = 20
_GROUP = "[0-9a-f]" * DIGITS
_QUICK_TO_READ_BYTES = 64_000_000


def limit_bytes() -> float:
    text = os.environ.get("WCRAFTER_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise WCrafterError(f"WCRAFTER_CACHE_GB must be a number of gigabytes, not {text!r}.") from None


@contextmanager
def leased(name: str) -> Iterator[Path]:
    """The group of that name, from which nothing is evicted meanwhile."""
    limit = limit_bytes()
    group = cache_folder() / key_of(name)
    lease = FileLock(cache_folder() / "leases" / f"{group.name}-{secrets.token_hex(4)}")
    with _bookkeeping():
        group.mkdir(exist_ok=True)
        lease.acquire()
    before = set(group.iterdir())
    try:
        yield group
    finally:
        entries = set(group.iterdir())
        with _bookkeeping():
            lease.release()
            Path(lease.lock_file).unlink(missing_ok=True)
            if not entries and group.name not in _leased_groups():
                group.rmdir()
        if entries - before:
            trim(limit)


def remembered_digest(files: Sequence[Path], part: object, digest: Callable[[], str]) -> str:
    """`digest()`, of that part of the files. Large ones are read again only once one has been written."""
    stamps = [stamp(file) for file in files]
    if sum(size for size, *_ in stamps) < _QUICK_TO_READ_BYTES:
        return digest()
    with leased("digests") as group:
        entry = group / key_of([file.absolute() for file in files], stamps, part)
        if not entry.exists():
            with whole(entry) as draft:
                draft.write_text(digest())
        entry.touch()
        return entry.read_text()


def trim(limit: float) -> int:
    """Evict down to `limit` bytes as far as the leases allow, and return the bytes that remain."""
    # Measuring is the slow part, so it is done before other processes are locked out.
    measured = sorted(_measure(entry) for entry in cache_folder().glob(f"{_GROUP}/*"))
    total = sum(size for _, size, _ in measured)
    with _bookkeeping():
        busy = _leased_groups()
        for _, size, entry in measured:
            abandoned = entry.name.startswith((".partial-", ".evicted-"))
            if (total > limit or abandoned) and entry.parent.name not in busy:
                _evict(entry)
                total -= size
    return total


def _bookkeeping() -> FileLock:
    (cache_folder() / "leases").mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / "bookkeeping.lock")


def _leased_groups() -> set[str]:
    busy = set()
    for lease in (cache_folder() / "leases").iterdir():
        try:
            with FileLock(lease, blocking=False):
                pass
            lease.unlink(missing_ok=True)
        except Timeout:
            busy.add(lease.name.partition("-")[0])
    return busy


def _measure(entry: Path) -> tuple[float, int, Path]:
    """When it was last used, and its size. Links are not followed."""
    used_at, size = 0.0, 0
    with suppress(FileNotFoundError):  # a draft that was finished meanwhile
        used_at = entry.lstat().st_mtime
        inside = [] if entry.is_symlink() else entry.rglob("*")
        size = sum(path.lstat().st_size for path in (entry, *inside))
    return used_at, size, entry


def _evict(entry: Path) -> None:
    with suppress(FileNotFoundError):
        if entry.is_dir() and not entry.is_symlink():
            # Renamed first, so that a kill leaves nothing that looks whole.
            shutil.rmtree(entry.rename(entry.with_name(f".evicted-{secrets.token_hex(4)}")))
        else:
            entry.unlink()
    with suppress(OSError):
        entry.parent.rmdir()
