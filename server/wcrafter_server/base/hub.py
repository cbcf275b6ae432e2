"""Downloads from the Hugging Face Hub."""

from collections.abc import Callable
from typing import Any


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
