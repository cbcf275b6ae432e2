"""Work that runs beside Blender's window: on a thread that never touches bpy, or in a child process."""

import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .errors import Cancelled, WCrafterError
from .files import whole
from .progress import Progress
from .stage_clock import StageClock

_POLL_S = 0.1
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


def run_process(
    command: list[str], log: Path, poll: Callable[[], None], environment: Mapping[str, str] | None = None
) -> int:
    """The exit code of `command`, whose output is added to `log`. It is killed when `poll` raises."""
    with (
        log.open("ab") as stream,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,  # never written: it closes when this process ends
            stdout=stream,
            stderr=stream,
            env=environment,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process,
    ):
        try:
            while True:
                poll()
                try:
                    return process.wait(_POLL_S)
                except subprocess.TimeoutExpired:
                    continue
        finally:
            process.kill()


def follow_child(command: list[str], status_file: Path, log: Path, stage: str, progress: Progress) -> None:
    """Run a process that works under `work_as_child`, passing on its progress and its error."""
    status: dict[str, Any] = {"stage": stage, "done": 0.0}

    def read_status() -> None:
        # Missing at first and, on Windows, locked while the child replaces it.
        try:
            status.update(json.loads(status_file.read_text("utf-8")))
        except OSError:
            return

    def poll() -> None:
        read_status()
        progress(status["stage"], status["done"])

    code = run_process(command, log, poll)
    read_status()
    if not status.get("finished"):
        raise WCrafterError(status.get("error") or f"{stage} stopped with exit code {code}. See {log}.")


def work_as_child(work: Callable[[Progress], None], status_file: Path) -> None:
    def end_with_the_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    def write(**status: Any) -> None:
        while True:
            try:
                with whole(status_file) as draft:
                    draft.write_text(json.dumps(status), "utf-8")
                return
            except PermissionError:  # Windows, while the parent reads it
                if sys.platform != "win32":
                    raise

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    try:
        work(lambda stage, done: write(stage=stage, done=done))
    except (WCrafterError, OSError) as error:
        write(error=str(error))
    else:
        write(finished=True)
