"""Watching a Progress: how long each stage took, how long is left, and plain lines for a log."""

import math
import time
from collections.abc import Callable

from .progress import Progress, unreported

_SECONDS_BEFORE_AN_ESTIMATE = 0.5
_SECONDS_BETWEEN_LINES = 5


class StageClock:
    """A Progress that times the stages and passes each report on."""

    def __init__(self, progress: Progress = unreported, now: Callable[[], float] = time.monotonic) -> None:
        self.seconds: dict[str, float] = {}  # by stage
        self.seconds_left: float | None = None  # of the present stage
        self._progress, self._now = progress, now
        self._stage, self._done, self._reported_at = "", 0.0, now()
        self._began_at, self._done_then = self._reported_at, 0.0

    def __call__(self, stage: str, done: float) -> None:
        now = self._now()
        if self._stage:
            self.seconds[self._stage] = self.seconds.get(self._stage, 0) + now - self._reported_at
        if stage != self._stage or done < self._done:
            self._began_at, self._done_then = now, done
        spent, gained = now - self._began_at, done - self._done_then
        known = gained > 0 and spent >= _SECONDS_BEFORE_AN_ESTIMATE
        self.seconds_left = spent / gained * (1 - done) if known else None
        self._stage, self._done, self._reported_at = stage, done, now
        self._progress(stage, done)


def progress_lines(write: Callable[[str], None]) -> Progress:
    """Writes a line when a stage first begins, and then one every few seconds."""
    clock, written_at = StageClock(), -math.inf
    seen: set[str] = set()

    def report(stage: str, done: float) -> None:
        nonlocal written_at
        clock(stage, done)
        if stage not in seen or time.monotonic() - written_at >= _SECONDS_BETWEEN_LINES:
            seen.add(stage)
            written_at = time.monotonic()
            left = "" if clock.seconds_left is None else f", {format_duration(clock.seconds_left)} left"
            write(f"{stage}: {done:.0%}{left}")

    return report


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
