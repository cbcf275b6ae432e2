"""The cache of solves and of the engines' stages: home/cache/GROUP/ENTRY, with one group for each footage.

A render leases its group. When it has added something, the least recently used entries of the groups that
nobody leases are evicted until the cache fits its limit. A lease is a file lock, so it ends with its process.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.home import home

DEFAULT_LIMIT_GB = 20
_GROUP = "[0-9a-f]" * 16


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()[:16]


def cache_folder() -> Path:
    return home() / "cache"


def refuse_inside_cache(path: Path) -> None:
    if path.resolve().is_relative_to(cache_folder().resolve()):
        raise WCrafterError(f"{path} is inside the cache, where files get evicted. Choose another folder.")


def limit_bytes() -> float:
    text = os.environ.get("WCRAFTER_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise WCrafterError(f"WCRAFTER_CACHE_GB must be a number of gigabytes, not {text!r}.") from None


@contextmanager
def leased(footage_fingerprint: str) -> Iterator[Path]:
    """The footage's group, from which nothing is evicted meanwhile."""
    limit = limit_bytes()
    group = cache_folder() / key_of(footage_fingerprint)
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
