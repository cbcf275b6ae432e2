"""Work that runs beside Blender's window, on a thread that never touches bpy."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from .errors import Cancelled
from .progress import Progress
from .stage_clock import StageClock

_NUMBERS = itertools.count(1)


class BackgroundTask:
    """Runs `work` on a thread that lasts only as long as the work. A timer reads the fields."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.number = next(_NUMBERS)
        self.stage, self.done = "Starting", 0.0
        self.clock = StageClock()
        self.cancelled = False
        self.result: Any = None
        self.error: Exception | None = None
        self.thread = threading.Thread(target=self._run, args=(work,), name="wcrafter", daemon=True)
        self.thread.start()

    @property
    def ended(self) -> bool:
        return not self.thread.is_alive()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:
            self.error = error

    def _report(self, stage: str, done: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.clock(stage, done)
        self.stage, self.done = stage, done
