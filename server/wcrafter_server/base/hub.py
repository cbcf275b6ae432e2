"""Downloads from the Hugging Face Hub."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress

CHECKPOINT_FILES = ("config.json", "model.safetensors")
Revisions = Mapping[str, str | None]  # by checkpoint; None is its newest


def download_bytes(revisions: Revisions) -> int:
    """Asks once for each file, where a download would retry for half a minute with no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    total = 0
    for name, file in product(revisions, CHECKPOINT_FILES):
        with _asking_for(name):
            total += get_hf_file_metadata(hf_hub_url(name, file, revision=revisions[name])).size or 0
    return total


def download_checkpoints(revisions: Revisions, what: str, progress: Progress) -> None:
    from huggingface_hub import hf_hub_download

    progress("Asking the Hugging Face Hub", 0)
    total = max(download_bytes(revisions), 1)
    stage = f"Downloading {what} ({total / 1e6:.0f} MB)"
    counter = byte_counter(lambda done: progress(stage, min(done / total, 1)))
    for name, file in product(revisions, CHECKPOINT_FILES):
        with _asking_for(name):
            hf_hub_download(name, file, revision=revisions[name], tqdm_class=counter)


@contextmanager
def _asking_for(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        raise WCrafterError(f"{name}: {why_not_fetched(error)}.") from None


def byte_counter(report: Callable[[int], None]) -> type:
    """A `tqdm_class` that takes the place of the Hub's own bars, and reports the bytes so far."""
    from tqdm import tqdm

    done = 0

    class Counter(tqdm):
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **{**named, "disable": True})

        def update(self, n: Any = 1) -> None:
            nonlocal done
            done += n or 0
            report(done)

    return Counter


def why_not_fetched(error: BaseException) -> str:
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    status = getattr(response, "status_code", None)
    return f"the Hub answered {status}" if status else "the Hub cannot be reached"
