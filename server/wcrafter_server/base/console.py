"""What commands show while they work. It all goes to stderr, which leaves stdout to their results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.stage_clock import StageClock, format_duration, progress_lines


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def warner() -> Callable[..., None]:
    """What it returns says warnings, each only once."""
    said: set[str] = set()

    def warn(*warnings: str) -> None:
        for warning in warnings:
            if warning not in said:
                said.add(warning)
                say(f"Warning: {warning}")

    return warn


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar in a terminal, and plain lines in a log."""
    if not sys.stderr.isatty():
        yield progress_lines(say)
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[left]}"),
    )
    clock = StageClock()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1, left="")

        def show(stage: str, done: float) -> None:
            clock(stage, done)
            left = "" if clock.seconds_left is None else f"{format_duration(clock.seconds_left)} left"
            bar.update(task, description=stage, completed=done, left=left)

        yield show
