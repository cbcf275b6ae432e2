"""What runs a batch's tasks, one at a time each."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from wcrafter_addon.core.base.children import ChildDied
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.protocol import error_to_json

from ..base.children import start_worker
from .plan import BatchTask

_TASKS = f"{__package__}.tasks"

# A "state" with a "result" or an error. The states are done; failed; bad_shot, which the shot's other
# variants share; crashed; and lost, which is no fault of the task's.
Outcome = dict[str, Any]


def failure(state: str, error: str) -> Outcome:
    return {"state": state, **error_to_json(error)}


class Runner(Protocol):
    def is_ready(self) -> bool:
        """May wait a moment for that."""

    def run(self, task: BatchTask) -> Outcome: ...


class LocalRunner:
    """A process of its own, so that a shot which crashes a library does not end the batch."""

    def __init__(self) -> None:
        self.worker = start_worker(_TASKS)

    def is_ready(self) -> bool:
        return True

    def run(self, task: BatchTask) -> Outcome:
        if not self.worker.is_alive:
            self.worker = start_worker(_TASKS)
        try:
            return dict(self.worker.call(f"{_TASKS}:outcome_of", {"task": task.to_json()}))
        except WCrafterError as error:
            return failure("crashed" if isinstance(error, ChildDied) else "failed", error.message)


@contextmanager
def local_runners(count: int) -> Iterator[list[Runner]]:
    runners = [LocalRunner() for _ in range(count)]
    try:
        yield list(runners)
    finally:
        for runner in runners:
            runner.worker.stop()
