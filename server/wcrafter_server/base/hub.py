"""Downloads from the Hugging Face Hub into its cache, with true progress, a prompt cancel and resuming.

The Hub's own download begins a file anew after any stop, and a model can be one file of 12 GB. Its Xet
transport cannot be cancelled either. So files come by its plain HTTP call, into a part file that is kept.
"""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.children import TICK_S
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import Progress

CHECKPOINT_FILES = ("config.json", "model.safetensors")
Revisions = Mapping[str, str | None]  # by checkpoint; None is its newest
_ASKING = "Asking the Hugging Face Hub"
_PART = ".part"


@dataclass(frozen=True)
class Selection:
    """Of one repository's files, by patterns."""

    source: str
    revision: str
    wanted: tuple[str, ...]
    left_out: tuple[str, ...] = ()

    def snapshot(self, **options: Any) -> Any:
        from huggingface_hub import snapshot_download

        options |= {"allow_patterns": list(self.wanted), "ignore_patterns": list(self.left_out)}
        silent = _bar(lambda _: None)
        return snapshot_download(self.source, revision=self.revision, tqdm_class=silent, **options)


@dataclass(frozen=True)
class _File:
    source: str
    name: str
    revision: str | None
    url: str
    size: int
    blob: Path  # in the cache, named by its hash

    @property
    def part(self) -> Path:
        return self.blob.with_suffix(_PART)

    @property
    def bytes_here(self) -> int:
        for file in (self.blob, self.part):
            if file.exists():
                return file.stat().st_size
        return 0


def cache_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def snapshot(selection: Selection) -> Path | None:
    """The folder that holds all of these files. Never uses the network."""
    from huggingface_hub import errors

    try:
        return Path(selection.snapshot(local_files_only=True))
    except errors.LocalEntryNotFoundError:
        return None


def is_begun(source: str) -> bool:
    return any(_blobs(source).glob(f"*{_PART}"))


def download(selections: Sequence[Selection], what: str, progress: Progress, token: str = "") -> None:
    """Checks that all of them can be had before it spends an hour on the first."""
    files = []
    for selection in selections:
        progress(_ASKING, 0)
        with _asking_for(selection.source):
            for listed in selection.snapshot(dry_run=True, token=token or None):
                if listed.will_download:
                    files.append(_look_up(selection.source, listed.filename, listed.commit_hash, token))
    _fetch_all(files, f"Downloading {what}", progress, token)
    for selection in selections:  # Fetches nothing more, but notes what makes each one complete.
        with _asking_for(selection.source):
            selection.snapshot(token=token or None)


def download_bytes(revisions: Revisions) -> int:
    return sum(file.size for file in _checkpoint_files(revisions))


def download_checkpoints(revisions: Revisions, what: str, progress: Progress) -> None:
    progress(_ASKING, 0)
    files = _checkpoint_files(revisions)
    _fetch_all(files, f"Downloading {what} ({sum(file.size for file in files) / 1e6:.0f} MB)", progress)


def _checkpoint_files(revisions: Revisions) -> list[_File]:
    return [
        _look_up(source, name, revisions[source]) for source, name in product(revisions, CHECKPOINT_FILES)
    ]


def _look_up(source: str, name: str, revision: str | None, token: str = "") -> _File:
    """Asks once, where a download would retry for half a minute with no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(source, name, revision=revision)
    with _asking_for(source):
        about = get_hf_file_metadata(url, token=token or None)
    if not (about.etag and about.etag.isalnum() and about.size is not None):  # as from a proxy's login page
        raise WCrafterError(f"{source} could not be downloaded: the answer was not the Hub's.")
    return _File(source, name, revision, url, about.size, _blobs(source) / about.etag)


def _blobs(source: str) -> Path:
    from huggingface_hub.file_download import repo_folder_name

    return cache_folder() / repo_folder_name(repo_id=source, repo_type="model") / "blobs"


def _fetch_all(files: list[_File], stage: str, progress: Progress, token: str = "") -> None:
    from huggingface_hub import hf_hub_download

    total, done = sum(file.size for file in files), 0
    if (needs := total - sum(file.bytes_here for file in files)) > (free := free_bytes(cache_folder())):
        raise WCrafterError(
            f"The models need {needs / 1e9:.1f} GB, and {cache_folder()} has {free / 1e9:.1f} GB "
            "free. Make room, or set HF_HOME to a folder on another disk."
        )
    for file in files:
        with _asking_for(file.source):
            _fetch(file, token, lambda here, done=done: progress(stage, (done + here) / max(total, 1)))  # type: ignore[misc]
            linked = hf_hub_download(file.source, file.name, revision=file.revision, token=token or None)
        if not Path(linked).is_symlink():  # On Windows it may be a copy.
            file.blob.unlink(missing_ok=True)
        done += file.size
        progress(stage, done / max(total, 1))


def _fetch(file: _File, token: str, report: Callable[[int], None]) -> None:
    """The transfer has a thread of its own, so that a line that has gone silent does not hold up a cancel."""
    stopped, outcome = threading.Event(), Future[None]()

    def transfer() -> None:
        try:
            _transfer(file, token, stopped)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    with _turn_at(file, report):
        if file.blob.exists():
            return
        threading.Thread(target=transfer, daemon=True).start()
        try:
            while not wait([outcome], TICK_S).done:
                report(file.bytes_here)
        finally:
            stopped.set()
        outcome.result()
        file.part.replace(file.blob)


@contextmanager
def _turn_at(file: _File, report: Callable[[int], None]) -> Iterator[None]:
    """Another process may be fetching the same file."""
    lock = FileLock(cache_folder() / ".locks" / f"{file.blob.name}{_PART}.lock")
    file.blob.parent.mkdir(parents=True, exist_ok=True)
    while not lock.is_locked:
        report(file.bytes_here)
        try:
            lock.acquire(TICK_S)
        except Timeout:
            continue
    try:
        yield
    finally:
        lock.release()


def _transfer(file: _File, token: str, stopped: threading.Event) -> None:
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers

    def before_each_write(_count: int) -> None:
        if stopped.is_set():
            raise Cancelled

    with file.part.open("ab", buffering=0) as stream:
        http_get(
            file.url,
            stream,
            resume_size=stream.tell(),
            headers=build_hf_headers(token=token or None),
            expected_size=file.size,
            tqdm_class=_bar(before_each_write),
        )
    # A large file is named by its SHA-256, and a small one as git names it.
    digest = hashlib.sha256() if len(file.blob.name) == 64 else hashlib.sha1(b"blob %d\0" % file.size)
    with file.part.open("rb") as arrived:
        is_whole = hashlib.file_digest(arrived, lambda: digest).hexdigest() == file.blob.name
    if not is_whole:
        file.part.unlink()
        raise WCrafterError(f"{file.name} of {file.source} arrived damaged. Download it again.")


def _bar(on_update: Callable[[int], None]) -> type:
    """A `tqdm_class` that draws nothing."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **{**named, "disable": True})

        def update(self, n: Any = 1) -> None:
            on_update(n)

    return Bar


@contextmanager
def _asking_for(source: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (
        errors.HTTPError,
        errors.DryRunError,
        errors.LocalEntryNotFoundError,
        errors.OfflineModeIsEnabled,
    ) as error:
        if any(isinstance(each, errors.GatedRepoError) for each in (error, error.__cause__)):
            raise WCrafterError.coded("gated", source=source) from None
        response = getattr(error, "response", getattr(error.__cause__, "response", None))
        cause = (
            f"the Hub answered {response.status_code}"
            if response is not None
            else "the Hub cannot be reached"
        )
        kept = (
            " What has arrived is kept, and the next download goes on from there." if is_begun(source) else ""
        )
        raise WCrafterError(f"{source} could not be downloaded: {cause}.{kept}") from None
