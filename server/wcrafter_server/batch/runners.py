"""What runs a batch's tasks, one at a time each."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Protocol

from wcrafter_addon.core.base.progress import unreported

from ..service.process import Outcome, Worker
from .plan import BatchTask


class Runner(Protocol):
    def is_ready(self) -> bool:
        """May wait a moment for that."""

    def run(self, task: BatchTask) -> Outcome:
        """Besides a worker's states there is "lost", which is no fault of the task's."""


class LocalRunner:
    """A process of its own, so that a shot which crashes a library does not end the batch."""

    def __init__(self) -> None:
        self.worker = Worker()

    def is_ready(self) -> bool:
        return True

    def run(self, task: BatchTask) -> Outcome:
        return self.run_request(asdict(task))

    def run_request(self, request: dict[str, Any]) -> Outcome:
        if not self.worker.is_alive:
            self.worker = Worker()
        return self.worker.run("task", "batch", request, unreported)


@contextmanager
def local_runners(count: int) -> Iterator[list[Runner]]:
    runners = [LocalRunner() for _ in range(count)]
    try:
        yield list(runners)
    finally:
        for runner in runners:
            runner.worker.stop()
