"""Handing a plan's tasks to workers, here or on a cluster."""

import queue
import shutil
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from filelock import FileLock, Timeout

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import refuse_existing

from ..base.console import progress_bar, say
from .cluster import ray_runners
from .plan import WORK, BatchPlan, BatchTask
from .runners import Outcome, Runner, local_runners
from .summary import SHEET, SUMMARY, outcome_line, write_summary

# How often a task is tried when its worker dies under it. Once may be bad luck.
MAX_TRIES = {"crashed": 2, "lost": 4}


def run_batch(plan: BatchPlan, workers: int | None = None, ray_address: str | None = None) -> bool:
    """True if every take is there in the end."""
    total = plan.task_count
    pool = ray_runners(ray_address, plan, workers) if ray_address else local_runners(min(workers or 1, total))
    outcomes: dict[str, Outcome] = {}
    with _only_batch_in(plan):
        with pool as runners, progress_bar() as progress, closing(_outcomes(plan, runners)) as ended:
            progress("Takes", 0)
            for task, outcome in ended:
                outcomes[task.title] = outcome
                if not outcome.get("result", {}).get("kept"):
                    say(f"[{len(outcomes)}/{total}] {task.title}: {outcome_line(outcome)}")
                progress("Takes", len(outcomes) / total)
        return write_summary(plan, outcomes)


@contextmanager
def _only_batch_in(plan: BatchPlan) -> Iterator[None]:
    work = plan.output / WORK
    if not work.is_dir():
        for name in (SUMMARY, SHEET):
            refuse_existing(plan.output / name, plan.overwrite)
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock", blocking=False).acquire()
    except Timeout:
        raise WCrafterError(f"Another batch is writing to {plan.output}.") from None

    def clear_drafts() -> None:
        for folder in (work / "staging", *(work / "shots").glob(".partial-*")):
            shutil.rmtree(folder, ignore_errors=True)

    with lock:
        clear_drafts()
        try:
            yield
        finally:
            clear_drafts()


def _outcomes(plan: BatchPlan, runners: list[Runner]) -> Generator[tuple[BatchTask, Outcome]]:
    # A shot's first task solves it. The others follow when that has ended, and find the solve.
    waiting = deque(shot[0] for shot in plan.tasks)
    followers = {shot[0].title: shot[1:] for shot in plan.tasks}
    events: queue.SimpleQueue[tuple[BatchTask | None, Any]] = queue.SimpleQueue()
    offered: queue.SimpleQueue[BatchTask | None] = queue.SimpleQueue()
    finished = threading.Event()
    for runner in runners:
        threading.Thread(target=_attend, args=(runner, offered, events, finished), daemon=True).start()
    tries: Counter[str] = Counter()
    idle, remaining = 0, plan.task_count
    try:
        while remaining:
            while idle and waiting:
                idle -= 1
                offered.put(waiting.popleft())
            task, outcome = events.get()
            if isinstance(outcome, Exception):
                raise outcome
            if task is None:
                idle += 1
                continue
            tries[task.title] += 1
            if tries[task.title] < MAX_TRIES.get(outcome["state"], 1):
                say(f"{task.title}: {outcome['error']} Trying it again.")
                waiting.appendleft(task)
                continue
            rest = followers.pop(task.title, [])
            shares_its_fate = outcome["state"] == "bad_shot"
            for each in [task, *rest] if shares_its_fate else [task]:
                remaining -= 1
                yield each, outcome
            if not shares_its_fate:
                waiting.extendleft(reversed(rest))
    finally:
        finished.set()
        for _ in runners:
            offered.put(None)


def _attend(
    runner: Runner,
    offered: "queue.SimpleQueue[BatchTask | None]",
    events: "queue.SimpleQueue[tuple[BatchTask | None, Any]]",
    finished: threading.Event,
) -> None:
    """Tells `events` that the runner is idle, with no task, and then how the next task went."""
    try:
        while not finished.is_set():
            if runner.is_ready():
                events.put((None, None))
                if task := offered.get():
                    events.put((task, runner.run(task)))
    except Exception as error:
        events.put((None, error))
