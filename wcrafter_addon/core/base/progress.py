"""How long work reports, and how it is stopped."""

from collections.abc import Callable

# Called with a stage's name and the share of that stage that is done. It raises Cancelled to stop the work.
Progress = Callable[[str, float], None]


def unreported(stage: str, done: float) -> None:
    """The Progress of callers who do not watch."""
